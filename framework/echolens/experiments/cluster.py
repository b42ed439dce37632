"""Running a sweep's jobs on dask.distributed."""

import logging
import os
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from importlib import import_module
from importlib.metadata import version
from itertools import chain, islice
from queue import Empty, SimpleQueue
from typing import Any

from echolens.errors import InputError
from echolens.experiments.figures import Row
from echolens.experiments.jobs import Job, evaluate, failure

LOOPBACK = "127.0.0.1"
CONNECT_SECONDS = 10
WATCH_SECONDS = 2
JOBS_A_THREAD = 2  # one running and one waiting; each holds its files in memory
# A terminal sends Ctrl-C to the workers too. They are closed from here, without a traceback each.
IGNORE_CTRL_C = "import signal\nsignal.signal(signal.SIGINT, signal.SIG_IGN)"
MEND_CACHE = "from echolens.compile_cache import replace_damaged_entries\nreplace_damaged_entries()"
SETTINGS = {
    "distributed.deploy.lost-worker-timeout": "1000 days",  # after it, a worker that is restarting is given up
    "distributed.scheduler.allowed-failures": 1,
    "distributed.admin.large-graph-warning-threshold": "100GB",  # a job's files travel with it on purpose
    "distributed.scheduler.worker-ttl": None,  # a local worker that is silent is busy, not lost
}


def on_cluster(
    jobs: Iterable[tuple[int, Job]], workers: int | None, scheduler: str | None
) -> Generator[tuple[int, Row], None, None]:
    """Each job's row as it finishes. The scheduler runs a job again if its worker dies.

    It gives up alike on the job that keeps killing workers and on those queued beside it, so each of them runs once
    more at the end, alone.
    """
    waiting = iter(jobs)
    if (first := next(waiting, None)) is None:
        return
    with _client(workers, scheduler) as client:
        suspects = []
        for number, job, row in _finished(client, chain([first], waiting), workers or 1):
            if row is None:
                suspects.append((number, job))
            else:
                yield number, row
        for suspect in suspects:
            [(number, _, row)] = _finished(client, iter([suspect]), 1)
            yield number, row or failure(InputError("Each worker that took this point died. Give them more memory."))


def _finished(client: Any, waiting: Iterator[tuple[int, Job]], threads: int) -> Iterator[tuple[int, Job, Row | None]]:
    """Each job with its row, or with None if the workers that held it died."""
    running: dict[Any, tuple[int, Job]] = {}
    done: SimpleQueue[Any] = SimpleQueue()
    while True:
        room = JOBS_A_THREAD * max(sum(client.nthreads().values()), threads) - len(running)
        for number, job in islice(waiting, max(room, 0)):
            future = client.submit(evaluate, job, pure=False, priority=-number)
            running[future] = number, job
            future.add_done_callback(done.put)
        if not running:
            return
        try:
            future = done.get(timeout=WATCH_SECONDS)
        except Empty:
            _check_alive(client)
            continue
        try:
            row = future.result()
        except _distributed().KilledWorker:
            row = None
        yield *running.pop(future), row


def _check_alive(client: Any) -> None:
    """Stop if no local worker is left or on its way back."""
    if client.cluster and all(nanny.status.name in ("closed", "failed") for nanny in client.cluster.workers.values()):
        raise InputError("The workers died and could not be started again. Free some memory, and run this again.")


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
                preload=[IGNORE_CTRL_C, MEND_CACHE],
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
