"""Kinds in which the equations are right, and a sensor or its logger is at fault."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator
from scipy.signal import lfilter

from benchmarks.scoreboard.reconstruct import models
from benchmarks.scoreboard.reconstruct.problems import Problem, pose
from benchmarks.scoreboard.reconstruct.studies import Study, draw_study, either_sign, log_uniform, noisy, pick

LIVELY = [*models.OSCILLATORS, *models.DRIVEN, models.BRUSSELATOR, models.LOTKA_VOLTERRA, models.SIR]
TWO_CHANNELS = [
    model.seen(*views) for model in LIVELY if (views := [view for view in model.views if " " in view.measured])
]


def coloured(rng: Generator) -> Problem:
    study, phi = draw_study(rng, models.NOT_STIFF, (100, 20_000), (15, 50), uneven=0), rng.uniform(0.3, 0.95)
    readings = {}
    for name, signal in study.signals.items():
        kicks = rng.normal(0, study.sd[name])
        kicks[1:] *= np.sqrt(1 - phi**2)
        readings[name] = signal + lfilter([1], [1, -phi], kicks)
    worth = {name: sd * np.sqrt((1 + phi) / (1 - phi)) for name, sd in study.sd.items()}
    return pose(rng, study, readings, sd=worth, phi=phi)


def growing(rng: Generator) -> Problem:
    """The noise grows as the signal or as its square root, from a floor."""
    study, power = draw_study(rng, models.POSITIVE, (20, 5000), (15, 45)), pick(rng, (0.5, 1.0))
    floor = log_uniform(rng, 0.02, 0.2)
    sizes = {name: np.hypot(np.abs(y / y.mean()) ** power, floor) for name, y in study.signals.items()}
    return pose(rng, study, sd={name: study.sd[name] * size for name, size in sizes.items()}, power=power)


def outliers(rng: Generator) -> Problem:
    """They lie 6 to 100 deviations out, on both sides or on one."""
    study, share = draw_study(rng, models.NOT_STIFF, (40, 20_000), (15, 50)), log_uniform(rng, 0.005, 0.06)
    readings, signs = noisy(rng, study.signals, study.sd), pick(rng, ([1], [-1, 1]))
    for name, signal in readings.items():
        rows = rng.choice(len(signal), int(np.ceil(share * len(signal))), replace=False)
        signal[rows] += study.sd[name][rows] * rng.choice(signs, len(rows)) * 6 * (100 / 6) ** rng.random(len(rows))
    return pose(rng, study, readings, share=share)


def gain(rng: Generator) -> Problem:
    study, name = _sensor(rng, LIVELY)
    factor = 1 + either_sign(rng, 0.02, 0.15)
    return pose(rng, study, faulty=study.signals | {name: factor * study.signals[name]}, signal=name, gain=factor)


def offset(rng: Generator) -> Problem:
    study, name = _sensor(rng, LIVELY)
    shift = either_sign(rng, 0.03, 0.5) * study.signals[name].std()
    return pose(rng, study, faulty=study.signals | {name: study.signals[name] + shift}, signal=name, offset=shift)


def channel_skew(rng: Generator) -> Problem:
    """One channel is read after its stamp, by one sample or by part of one."""
    study, name = _sensor(rng, TWO_CHANNELS)
    skew = study.dt * pick(rng, (1.0, rng.uniform(0.2, 2)))
    later = study.run.at(study.run.t + skew)
    problem = pose(rng, study, faulty=study.signals | {name: later[name]}, signal=name, skew=skew)
    problem.truth.shifted = later
    return problem


def lag(rng: Generator) -> Problem:
    """A sensor of first order. It shows against another channel or against an input."""
    study, name = _sensor(rng, [*TWO_CHANNELS, *models.DRIVEN])
    tau = study.model.pace * log_uniform(rng, 0.005, 0.05)
    model = replace(study.model, equations=study.model.equations | {"slow": f"({name} - slow) / sluggishness"})
    slow = study.changed({"sluggishness": tau, "slow": study.run.values[name]}, model=model).states["slow"]
    return pose(rng, study, faulty=study.signals | {name: slow}, signal=name, lag=tau)


def clipping(rng: Generator) -> Problem:
    """3 to 30% of a channel's samples are at the top of its range, or at both ends."""
    study, name = _sensor(rng, LIVELY)
    readings, share, both = noisy(rng, study.signals, study.sd), log_uniform(rng, 0.03, 0.3), rng.random() < 0.4
    low, high = np.quantile(readings[name], [share / 2, 1 - share / 2] if both else [0, 1 - share])
    clipped = np.clip(readings[name], low, high)
    sd = study.sd | {name: np.where(clipped == readings[name], study.sd[name], np.inf)}
    return pose(rng, study, readings | {name: clipped}, sd=sd, signal=name, share=share)


def repeated(rng: Generator) -> Problem:
    """The logger runs faster than the sensors, and repeats their last reading."""
    times = int(rng.integers(2, 9))
    study = draw_study(rng, LIVELY, (200, 5000), (20, 45), uneven=0, finer=2 * times)
    rows = np.arange(len(study.run.t))
    readings = {name: signal[rows - rows % times] for name, signal in noisy(rng, study.signals, study.sd).items()}
    worth = {name: np.where(rows % times, np.inf, sd) for name, sd in study.sd.items()}
    return pose(rng, study, readings, sd=worth, times=times)


def _sensor(rng: Generator, choices: list[models.Model]) -> tuple[Study, str]:
    study = draw_study(rng, choices, (100, 5000), (20, 45), uneven=0.15, finer=4)
    return study, pick(rng, study.measured)
