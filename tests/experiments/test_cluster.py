"""One sweep, run in every way that there is. The processes are this test's own, on loopback."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager

import cloudpickle
import dask
import psutil
import pytest

import echolens
from echolens.experiments.cluster import on_cluster
from echolens.experiments.jobs import Job

SYSTEM = """from echolens import OdeSystem

class Spring(OdeSystem):
    states = ("y", "v")
    defaults = {"k": 100.0, "c": 1.0}

    def rhs(self, t, y, u, params):
        return [y[1], -params["k"] * y[0] - params["c"] * y[1]]
"""
FILES = ["a.csv", "b.csv", "missing.csv"]
RECONSTRUCTION = {
    "system": {"name": "spring.py", "parameters": {"k": {"guess": 150}, "c": {"guess": 1}}},
    "data": {"measured": ["y"], "truth": ["v"]},
    "sweep": {"data.file": FILES, "reconstruct.reservoir.units": [50, 300], "seed": [0, 1]},
}
IDENTIFICATION = {"data": {}, "sweep": {"data.file": FILES, "identify.max_order": list(range(2, 32))}}
SWEEPS = {"identify": IDENTIFICATION, "reconstruct": RECONSTRUCTION}


@pytest.fixture
def expected(request, ring_down, tmp_path):
    """The rows of sweep.yaml, run in process."""
    ring_down("a.csv", 2.0), ring_down("b.csv", 2.1)
    (tmp_path / "spring.py").write_text(SYSTEM)
    (tmp_path / "sweep.yaml").write_text(json.dumps(SWEEPS[request.param]))
    outcome = echolens.run(tmp_path / "sweep.yaml", tmp_path / "here")
    assert {row["verdict"] for row in outcome.rows} == {"ok", "failed"}
    return (tmp_path / "here" / "sweep.csv").read_text()


@contextmanager
def started(folder, *arguments):
    environment = os.environ | {"XDG_CACHE_HOME": str(folder / "cache")}
    command = [sys.executable, "-m", *map(str, arguments)]
    with psutil.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                process.terminate()


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def wait_for_a_finished_point(folder):
    wait_for(lambda: any(path.stat().st_size for path in folder.glob(".echolens-sweep-*")))


@pytest.mark.parametrize("expected", ["identify", pytest.param("reconstruct", marks=pytest.mark.slow)], indirect=True)
def test_local_workers_stay_on_loopback_and_outlive_the_death_of_one(expected, tmp_path):
    with started(tmp_path, "echolens", "run", "sweep.yaml", "--out", "out", "--workers", 2) as run:
        wait_for_a_finished_point(tmp_path)
        family = [run, *run.children(recursive=True)]
        listening = {p: [c for c in p.net_connections() if c.status == "LISTEN"] for p in family}
        assert {socket.laddr.ip for sockets in listening.values() for socket in sockets} == {"127.0.0.1"}
        workers = [process for process in family[1:] if listening[process]]
        assert len(workers) == 2
        workers[0].kill()
        assert run.wait() == 3
    assert (tmp_path / "out" / "sweep.csv").read_text() == expected


@pytest.mark.slow
@pytest.mark.parametrize(
    ("expected", "stop"), [("reconstruct", signal.SIGINT), ("identify", signal.SIGTERM)], indirect=["expected"]
)
def test_an_interrupt_and_a_rerun(expected, tmp_path, stop):
    command = ["echolens", "run", "sweep.yaml", "--out", "out"]
    with started(tmp_path, *command, "--workers", 2) as run:
        wait_for_a_finished_point(tmp_path)
        workers = run.children(recursive=True)
        run.send_signal(stop)
        assert run.wait() == 128 + stop
        wait_for(lambda: not any(w.is_running() and w.status() != "zombie" for w in workers))
    assert not (tmp_path / "out").exists()
    with started(tmp_path, *command) as rerun:
        assert "had finished before an interruption" in rerun.communicate()[0]
    assert (tmp_path / "out" / "sweep.csv").read_text() == expected


@pytest.mark.slow
@pytest.mark.parametrize("expected", ["reconstruct"], indirect=True)
def test_a_scheduler_whose_workers_cannot_see_the_files(expected, tmp_path, tmp_path_factory, monkeypatch):
    elsewhere = tmp_path_factory.mktemp("cluster")
    shared = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared += ["--scheduler-file", "scheduler.json"]
    monkeypatch.chdir(tmp_path)  # so that the files' names mean nothing in the workers' folder
    with ExitStack() as stack:
        stack.enter_context(started(elsewhere, "dask", "scheduler", "--port", 0, *shared))
        stack.enter_context(started(elsewhere, "dask", "worker", "--nthreads", 2, *shared))
        announced = elsewhere / "scheduler.json"
        wait_for(lambda: announced.exists() and announced.read_text().endswith("}"))
        echolens.run("sweep.yaml", "out", scheduler=json.loads(announced.read_text())["address"])
    assert (tmp_path / "out" / "sweep.csv").read_text() == expected


class Fatal:
    """A job that ends the worker that looks at its files."""

    @property
    def files(self):
        os._exit(1)


@pytest.mark.slow
def test_one_worker_outlives_a_point_that_kills_it_and_only_that_point_fails(ring_down):
    cloudpickle.register_pickle_by_value(sys.modules[__name__])
    sound = Job({"data": {"file": "a.csv"}}, {"a.csv": ring_down().read_bytes()})
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}):  # as if restarting took long
        rows = dict(on_cluster(enumerate([Fatal(), sound, sound]), 1, None))
    assert [rows[number]["verdict"] for number in range(3)] == ["failed", "ok", "ok"]
    assert "died" in rows[0]["error"]
