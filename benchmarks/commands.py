"""Each command as a whole process, on a short file and on a long one. Runs write their folder and report."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.harness import Row, timed
from benchmarks.processes import Workplace
from benchmarks.records import lasting, lorenz, pole_error, rmse

SHORT, USUAL, LONG, STREAMED = 1000, 20_000, 1_000_000, 100_000
OUT = "--out out --force"


def rows(seed: int) -> Iterator[Row]:
    with TemporaryDirectory() as name:
        place = Workplace(Path(name))
        for line in "--help", "list":
            timing = place.timed(f"echolens {line}")
            yield Row(f"`{line}`", timing.warm, timing.cold)
        yield from _shipped(place, seed)
        for samples in SHORT, LONG:
            yield from _linear(place, samples, seed)
        for samples in SHORT, USUAL, LONG:
            yield from _lorenz(place, samples, seed)
        yield _stream(place, seed)


def _row(place: Workplace, job: str, line: str, accuracy: Any, peer: tuple[Any, ...] = ()) -> Row:
    """`accuracy` words the `result.json` that the command writes."""
    timing = place.timed(f"echolens {line} {OUT}")
    result = json.loads((place.folder / "out" / "result.json").read_text())
    return Row(job, timing.warm, timing.cold, f"{accuracy(result)}; {timing.value:.2f} GB", *peer)


def _run(place: Workplace, job: str, experiment: dict[str, Any], accuracy: Any, peer: tuple[Any, ...] = ()) -> Row:
    (place.folder / "run.yaml").write_text(json.dumps(experiment))
    return _row(place, f"`run`: {job}", "run run.yaml", accuracy, peer)


def _peer(place: Workplace, module: str) -> tuple[float, np.ndarray]:
    """Its warm time on run.csv, and its answer."""
    return place.timed(f"benchmarks.peers.{module} run.csv").warm, np.load(place.folder / "peer.npy")


def _z_error(result: dict[str, Any]) -> str:
    fit = result["reconstruct"]
    observer = f", {fit['observer']['rmse']['z']:.2g} by the observer" if "observer" in fit else ""
    return f"z RMSE {fit['rmse']['z']:.2g} by the solve{observer}"


def _shipped(place: Workplace, seed: int) -> Iterator[Row]:
    line = f"run lorenz_hidden_state --set seed={seed}"
    yield _row(place, "`run lorenz_hidden_state`", line, _z_error)
    other = f"echolens {line} --set data.simulate.samples=15000 --set system.parameters.rho=27 {OUT}"
    yield Row("The same after that, with 15,000 samples and another ρ", timed(partial(place.run, other), 0).cold)
    accuracy = "z RMSE {0[reconstruct][rmse][z]:.2g} by the reservoir".format
    yield _row(
        place, "`run lorenz_adam`, with the solve that checks it", f"run lorenz_adam --set seed={seed}", accuracy
    )


def _linear(place: Workplace, samples: int, seed: int) -> Iterator[Row]:
    recording, poles, clean = lasting(samples, seed)
    recording.to_frame().to_csv(place.folder / "run.csv", index=False)
    peer: tuple[Any, ...] = ()
    if samples == SHORT:
        seconds, found = _peer(place, "dmd")
        peer = "A script with PyDMD, told the order; no report", seconds, f"pole error {pole_error(found, poles):.1g}"

    def accuracy(result: dict[str, Any]) -> str:
        return f"pole error {pole_error(np.array(result['identify']['poles']) @ [1, 1j], poles):.1g}"

    yield _row(place, f"`identify`, {samples:,} rows", "identify run.csv", accuracy, peer)
    recording.to_frame().assign(clean=clean).to_csv(place.folder / "run.csv", index=False)
    experiment = {"data": {"file": "run.csv", "measured": ["y0"], "truth": {"y0": "clean"}}, "steps": ["denoise"]}
    yield _run(place, f"denoise, {samples:,} rows", experiment, "RMSE {0[denoise][rmse][y0]:.2g}, from 0.5".format)


def _lorenz(place: Workplace, samples: int, seed: int) -> Iterator[Row]:
    draw = lorenz(samples + 1000, seed)
    draw.recording.to_frame().assign(z=draw.truth["z"]).to_csv(place.folder / "run.csv", index=False)
    data = {"file": "run.csv", "measured": ["x", "y"], "truth": ["z"]}
    experiment = {"seed": seed, "system": "lorenz", "data": data | {"window": [0, samples / 100]}}
    solve = {"reconstruct": {"reservoir": None}}
    if samples == USUAL:
        seconds, tunings = _peer(place, "unscented")
        best = f"z RMSE {np.nanmin([rmse(z, draw.truth['z']) for z in tunings]):.2g}"
        peer = "A script with dynamax's four tunings; no report", seconds, best
        yield _run(place, f"reconstruct, {samples:,} rows", experiment | {"steps": [solve]}, _z_error, peer)
        return
    forecast = experiment | {"steps": [solve, {"forecast": {"horizon": 10}}]}
    valid = "valid for {0[forecast][valid_time]:.2g} time units".format
    yield _run(place, f"reconstruct and forecast by the equations, {samples:,} rows", forecast, valid)
    yield _run(place, f"reconstruct with an observer, {samples:,} rows", experiment, _z_error)
    (place.folder / "out" / "model.npz").replace(place.folder / "model.npz")

    def accuracy(_: dict[str, Any]) -> str:
        return f"z RMSE {rmse(pd.read_csv(place.folder / 'out' / 'observer.csv')['z'], later.truth['z']):.2g}"

    later = lorenz(samples, seed + 1)
    later.recording.to_frame().to_csv(place.folder / "run.csv", index=False)
    yield _row(place, f"`apply` that observer, {samples:,} new rows", "apply model.npz run.csv", accuracy)


def _stream(place: Workplace, seed: int) -> Row:
    later = lorenz(STREAMED, seed + 1)
    later.recording.to_frame().to_csv(place.folder / "run.csv", index=False)
    timing = place.timed("echolens apply model.npz -", stdin=place.folder / "run.csv")
    error = rmse(pd.read_csv(place.folder / "printed")["z"], later.truth["z"])
    job = f"`apply` it to a stream of {STREAMED:,} rows: {STREAMED / timing.warm:,.0f} a second"
    return Row(job, timing.warm, timing.cold, f"z RMSE {error:.2g}")
