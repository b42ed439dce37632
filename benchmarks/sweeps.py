"""One sweep on one worker and on two. Each worker has a core, which it shares with the scheduler."""

import json
import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Row, timed
from benchmarks.processes import Workplace

SEEDS, UNITS = 10, [300, 600]


def rows(seed: int) -> Iterator[Row]:
    experiment = {
        "system": "lorenz",
        "data": {"simulate": {"samples": 20_000, "integrator": "euler", "snr_db": 20}, "measured": ["x", "y"]},
        "sweep": {"seed": list(range(seed, seed + SEEDS)), "reconstruct.reservoir.units": UNITS},
    }
    job = f"Sweep of {SEEDS * len(UNITS)} Lorenz reconstructions with observers, whole process"
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "sweep.yaml").write_text(json.dumps(experiment))
        Workplace(folder).run(f"echolens run sweep.yaml --set seed={seed}")  # fills the compilation cache for both
        one, two = _seconds(folder, 1), _seconds(folder, 2)
        same = (folder / "1" / "sweep.csv").read_bytes() == (folder / "2" / "sweep.csv").read_bytes()
    accuracy = "identical rows" if same else "the rows differ"
    yield Row(f"{job}, two workers on two cores", two, None, accuracy, "one worker on one core", one)


def _seconds(folder: Path, workers: int) -> float:
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:workers])  # the command inherits it
    try:
        return timed(
            partial(Workplace(folder).run, f"echolens run sweep.yaml --workers {workers} --out {workers}"), 0
        ).cold
    finally:
        os.sched_setaffinity(0, cores)
