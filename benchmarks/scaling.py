"""Every step through Python, from a hundred samples to a million."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import echolens
from benchmarks.harness import SIZES, Growth, in_new_process, timed
from benchmarks.records import Linear, driven, lasting, lorenz, pole_error, rmse

Job: TypeAlias = tuple[Callable[[], Any], Callable[[Any], str]]
"""The work, and the accuracy of what it returns."""


def reading(samples: int, seed: int, folder: Path) -> Job:
    recording = lasting(samples, seed).recording
    recording.to_frame().to_csv(folder / "run.csv", index=False, float_format="%.6f")
    return partial(echolens.Recording.read, folder / "run.csv"), lambda read: f"time {rmse(read.t, recording.t):.0e}"


def denoising(name: str, samples: int, seed: int, _: Path) -> Job:
    recording, _poles, clean = lasting(samples, seed)
    return partial(echolens.denoise, recording, name), lambda smooth: f"RMSE {rmse(smooth.signals['y0'], clean):.2g}"


def identifying(make: Callable[[int, int], Linear], samples: int, seed: int, _: Path) -> Job:
    recording, poles, _clean = make(samples, seed)
    accuracy = "order {0.order}, pole error {1:.1g}".format
    return partial(echolens.identify, recording), lambda model: accuracy(model, pole_error(model.poles, poles))


def reconstructing(samples: int, seed: int, _: Path) -> Job:
    draw = lorenz(samples, seed)
    work = partial(echolens.reconstruct, draw.recording, echolens.create("system", "lorenz"), reservoir=None)
    return work, lambda fit: f"z RMSE {rmse(fit.states['z'], draw.truth['z']):.2g}"


def fitting(samples: int, seed: int, _: Path) -> Job:
    draw = lorenz(samples, seed)
    work = partial(echolens.fit_observer, draw.recording, draw.truth, seed=seed)
    return work, lambda observer: f"held-out nrmse of z {observer.held_out['z']:.2g}"


def applying(samples: int, seed: int, _: Path) -> Job:
    taught, later = lorenz(20_000, seed), lorenz(samples, seed + 1)
    work = partial(echolens.fit_observer(taught.recording, taught.truth, seed=seed).apply, later.recording)
    return work, lambda estimates: f"z RMSE {rmse(estimates['z'], later.truth['z']):.2g}"


def forecasting(method: str, samples: int, seed: int, folder: Path) -> Job:
    whole, fit = lorenz(samples + 1000, seed), reconstructing(samples, seed, folder)[0]()
    truth = {name: values[samples:] for name, values in whole.truth.items()}
    work = partial(echolens.forecast, fit, 10, method, seed=seed)
    return work, lambda forecast: f"valid for {forecast.valid_time(truth):.2g} time units"


def writing(samples: int, seed: int, folder: Path) -> Job:
    data = {"simulate": {"samples": samples, "integrator": "euler", "snr_db": 20}, "measured": ["x", "y"]}
    steps = [{"reconstruct": {"reservoir": None}}]
    outcome = echolens.run({"seed": seed, "system": "lorenz", "data": data, "steps": steps})
    return partial(outcome.save, folder / "out", force=True), lambda _: "every digit"


JOBS: dict[str, Callable[[int, int, Path], Job]] = {
    "Read a CSV file": reading,
    "`denoise`, Gaussian, noise of 0.5": partial(denoising, "autocorr_gaussian"),
    "`denoise`, wavelet, noise of 0.5": partial(denoising, "autocorr_wavelet"),
    "`identify` a ring-down of order 2": partial(identifying, lasting),
    "`identify` a ring-down of order 8": partial(identifying, partial(lasting, pairs=4)),
    "`identify` with a delayed input": partial(identifying, driven),
    "The same with an unrecorded force": partial(identifying, partial(driven, disturbance=0.3)),
    "`reconstruct` Lorenz at 20 dB by the trajectory solve": reconstructing,
    "`fit_observer`: tune and fit a reservoir of 600 units": fitting,
    "`Observer.apply`, with that reservoir": applying,
    "`forecast` 1000 steps by the equations": partial(forecasting, "equations"),
    "`forecast` 1000 steps by reservoirs": partial(forecasting, "reservoir"),
    "Write the output folder, with its report": writing,
}


def rows(seed: int) -> Iterator[Growth]:
    return (in_new_process(_measured, job, seed) for job in JOBS)


def _measured(job: str, seed: int) -> Growth:
    timings = []
    with TemporaryDirectory() as folder:
        for samples in SIZES:
            work, accuracy = JOBS[job](samples, seed, Path(folder))
            timings.append(timed(work))
    return Growth(job, timings[0].cold, [timing.warm for timing in timings], accuracy(timings[-1].value))
