"""Running a sweep's jobs on dask.distributed."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from itertools import chain, islice
from typing import Any

from echolens.errors import InputError
from echolens.experiments.figures import Row
from echolens.experiments.jobs import Job, evaluate, failure

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
JOBS_A_THREAD = 2  # one running and one waiting; each holds its files in memory
# A terminal sends Ctrl-C to the workers too. They are closed from here, without a traceback each.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
SETTINGS = {
    "distributed.admin.large-graph-warning-threshold": "100GB",  # a job's files travel with it on purpose
    "distributed.scheduler.worker-ttl": None,  # a local worker that is silent is busy, not lost
}


def on_cluster(
    jobs: Iterable[tuple[int, Job]], workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Row], None, None]:
    """Each job's row as it finishes. The scheduler runs a job again if its worker dies."""
    waiting = iter(jobs)
    if (first := next(waiting, None)) is None:
        return
    waiting = chain([first], waiting)
    distributed = _distributed()
    with _client(workers, scheduler) as client:
        running = distributed.as_completed(loop=client.loop)
        numbers: dict[Any, int] = {}
        while True:
            room = JOBS_A_THREAD * max(sum(client.nthreads().values()), workers or 1) - len(numbers)
            for number, job in islice(waiting, max(room, 0)):
                future = client.submit(evaluate, job, pure=False, priority=-number)
                numbers[future] = number
                running.add(future)
            if not numbers:
                return
            future = next(running)
            try:
                row = future.result()
            except distributed.KilledWorker:
                row = failure(InputError("Each worker that took this point died. Give them more memory."))
            yield numbers.pop(future), row


def _distributed() -> Any:
    try:
        return import_module("distributed")
    except ImportError:
        fix = "Install echolens with its extra `cluster`, or leave out --workers and --scheduler."
        raise InputError(f"A cluster needs dask.distributed. {fix}") from None


@contextmanager
def _client(workers: int | None, scheduler: str | None) -> Iterator[Any]:
    import dask

    distributed = _distributed()
    with dask.config.set(SETTINGS), distributed.utils.silence_logging_cmgr(logging.CRITICAL):
        if scheduler is None:
            local = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host=LOOPBACK,
                dashboard_address=None,
                scheduler_kwargs={"dashboard_address": f"{LOOPBACK}:0", "dashboard": False},
                memory_limit=None,
                # XLA starts a thread for each core unless told otherwise, and the workers' would compete.
                env={"PJRT_NPROC": str(max((os.cpu_count() or 1) // (workers or 1), 1))},
                preload=[IGNORE_CTRL_C],
                silence_logs=logging.CRITICAL,
            )
            with local, distributed.Client(local, set_as_default=False) as client:
                yield client
            return
        try:
            with distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False) as client:
                _check_workers(client)
                yield client
        except InputError:
            raise
        except (OSError, ValueError, CancelledError) as error:
            fix = "Check that `dask scheduler` runs there, and give its address as tcp://HOST:PORT."
            cause = "it was lost midway" if isinstance(error, CancelledError) else error
            raise InputError(f"No connection to the scheduler {scheduler}: {cause}. {fix}") from None


def _check_workers(client: Any) -> None:
    """Refuse workers that could not run a job, or would give other rows."""
    if not client.nthreads():
        logging.getLogger("echolens").warning("The scheduler has no workers yet. Waiting for one to join.")
    for worker, found in client.run(version, "echolens", on_error="return").items():
        if found != version("echolens"):
            has = f"echolens {found}" if isinstance(found, str) else "no echolens"
            raise InputError(f"The worker {worker} has {has}. Install version {version('echolens')} there.")
