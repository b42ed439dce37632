"""The commands as whole processes, and writing a long table."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import echolens
from benchmarks.harness import Row, timed
from echolens.experiments.tables import write_samples

STREAMED_ROWS = 100_000


def command(folder: Path, line: str, stdin: str = "") -> str:
    """Run `echolens` in `folder`, which also holds its compilation cache."""
    return subprocess.run(
        [sys.executable, "-m", "echolens", *line.split()],
        cwd=folder,
        env=os.environ | {"XDG_CACHE_HOME": str(folder / "cache")},
        input=stdin,
        capture_output=True,
        text=True,
        check=True,
    ).stdout


def rows(seed: int) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        folder = Path(name)
        for line in "--help", "list":
            yield Row(f"`echolens {line}`, whole process", timed(partial(command, folder, line)).warm)
        yield _identify(folder, seed)
        yield from _lorenz(folder, seed)
        yield from _writing(folder, seed)


def _result(folder: Path) -> dict:
    return json.loads((folder / "out" / "result.json").read_text())


def _identify(folder: Path, seed: int) -> Row:
    t = np.arange(1000) * 0.02
    y = np.exp(-0.1 * t) * np.cos(4 * np.pi * t) + 0.05 * np.random.default_rng(seed).normal(size=len(t))
    pd.DataFrame({"t": t, "y": y}).to_csv(folder / "ring.csv", index=False)
    timing = timed(partial(command, folder, "identify ring.csv --out out --force"))
    found = _result(folder)["identify"]
    accuracy = f"order {found['order']}, pole off by {abs(complex(*found['poles'][0]) + 0.1 - 4j * np.pi):.0e}"
    return Row("`echolens identify`, 1000 rows, whole process", timing.warm, timing.cold, accuracy)


def _lorenz(folder: Path, seed: int) -> Iterator[Row]:
    run = f"run lorenz_hidden_state --set seed={seed} --out out --force"
    timing = timed(partial(command, folder, run), repeats=2)
    accuracy = f"z RMSE {_result(folder)['reconstruct']['rmse']['z']:.2g}"
    yield Row("`echolens run lorenz_hidden_state`, whole process", timing.warm, timing.cold, accuracy)

    other = "--set data.simulate.samples=15000 --set system.parameters.rho=27"
    timing = timed(partial(command, folder, f"{run.replace('out out', 'out other')} {other}"), repeats=0)
    yield Row("The same after that, with 15,000 samples and another ρ, whole process", timing.cold)

    settings = {"samples": STREAMED_ROWS, "integrator": "euler", "snr_db": 20, "seed": seed + 1}
    later = echolens.simulate(echolens.create("system", "lorenz"), measured=["x", "y"], **settings)
    text = later.recording.to_frame().to_csv(index=False)
    (folder / "later.csv").write_text(text)
    timing = timed(partial(command, folder, "apply out later.csv --out applied --force"), repeats=1)
    error = pd.read_csv(folder / "applied" / "observer.csv")["z"] - later.truth["z"]
    accuracy = f"z RMSE {np.sqrt((error**2).mean()):.2g}"
    yield Row(f"`echolens apply`, {STREAMED_ROWS:,} rows, whole process", timing.warm, timing.cold, accuracy)
    timing = timed(partial(command, folder, "apply out -", stdin=text), repeats=0)
    yield Row(f"The same as a stream, whole process: {STREAMED_ROWS / timing.cold:,.0f} rows a second", timing.cold)


def _writing(folder: Path, seed: int) -> Iterator[Row]:
    for samples in 100_000, 1_000_000:
        table = pd.DataFrame(np.random.default_rng(seed).normal(size=(samples, 7)), columns=list("txyzabc"))
        ours = timed(partial(write_samples, folder / "a.csv", table), repeats=2)
        peer = timed(partial(table.to_csv, folder / "b.csv", index=False), repeats=0)
        job = f"Write {samples:,} rows of 7 columns"
        yield Row(job, ours.warm, ours.cold, "every digit", "pandas.to_csv", peer.warm, "every digit")
