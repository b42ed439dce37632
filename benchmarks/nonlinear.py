"""`nonlinear_rnn` beside jax-sysid and SysIdentPy, which get the processor time that it took.

`ECHOLENS_PEERS_PYTHON` names an interpreter that has both. The public records are read from `ECHOLENS_REFERENCE_DATA`.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import ClassVar

import numpy as np

import echolens
from benchmarks import plants
from benchmarks.peers import black_box
from benchmarks.plants import Case
from echolens import Floats, Recording

NOISE = 0.01
SIMULATED = [
    ("A hardening spring", plants.hardening_spring, 5000),
    ("A saturation between two filters", plants.saturating_cascade, 5000),
    ("A motor with dry friction", plants.friction, 5000),
    ("Two tanks that overflow", plants.tanks, 2000),
]


@dataclass(frozen=True)
class Contest:
    headings: ClassVar = (
        "Record",
        "Processor time",
        "States, units",
        "RMSE",
        "jax-sysid",
        "SysIdentPy",
        "Ratio of errors",
    )

    record: str
    seconds: float
    size: str
    error: float
    peers: list[float]

    def cells(self) -> list[str]:
        errors = (f"{error:.3g}" for error in (self.error, *self.peers))
        return [self.record, f"{self.seconds:.3g}", self.size, *errors, f"{min(self.peers) / self.error:.1f}"]


def rows(seed: int) -> Iterator[Contest]:
    rng = np.random.default_rng(seed)
    for name, kind, samples in SIMULATED:
        yield compared(f"{name}, {samples:,} samples", plants.drawn(kind, samples, NOISE, rng), seed)
    if folder := os.environ.get("ECHOLENS_REFERENCE_DATA"):
        for name, (training, test) in public_records(Path(folder)).items():
            yield compared(name, Case(training, test, test.measured["y"]), seed)


def public_records(folder: Path) -> dict[str, list[Recording]]:
    """The usual training and test spans. Wiener-Hammerstein is left out: jax-sysid overruns its time on it by far."""

    def read(file: str, u: str, y: str) -> Recording:
        return Recording.read(folder / file, dt=1, measured={"y": y}, inputs={"u": u})

    box = read("silverbox.mat", "V1", "V2")
    return {
        "Cascaded tanks": [read("cascaded_tanks.csv", f"u{part}", f"y{part}") for part in ("Est", "Val")],
        "Silverbox, multisine": [box.take(slice(40_650, 105_712)), box.take(slice(105_712, 127_400))],
    }


def compared(name: str, case: Case, seed: int) -> Contest:
    def error(simulated: Floats) -> float:
        with np.errstate(all="ignore"):
            rmse = np.sqrt(np.mean((simulated - case.clean)[black_box.START_SAMPLES :] ** 2))
        return float(rmse) if np.isfinite(rmse) else np.inf

    began = process_time()
    model = echolens.identify(case.training, "nonlinear_rnn", seed=seed)
    seconds = process_time() - began
    # A peer is told our number of states, and scored by whichever of its models does best on the test run.
    peers = [min(map(error, _answers(peer, case, model.order, seconds))) for peer in ("jax-sysid", "SysIdentPy")]
    return Contest(name, seconds, f"{model.order}, {model.units}", error(model.predict(case.test).values["y"]), peers)


def _answers(peer: str, case: Case, order: int, seconds: float) -> Floats:
    with TemporaryDirectory() as folder:
        records, answers = Path(folder, "records.npz"), Path(folder, "answers.npy")
        test = {"test_u": case.test.inputs["u"], "opening": case.test.measured["y"][: black_box.START_SAMPLES]}
        np.savez(records, **case.training.inputs, **case.training.measured, **test, order=order, seconds=seconds)
        python = os.environ.get("ECHOLENS_PEERS_PYTHON", sys.executable)
        subprocess.run(
            [python, "-P", black_box.__file__, peer, records, answers], check=True, stdout=subprocess.DEVNULL
        )
        return np.load(answers)
