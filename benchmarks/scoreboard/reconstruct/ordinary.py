"""Kinds with nothing wrong: the equations hold, exactly or under random forces, and the noise is white."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from benchmarks.scoreboard.reconstruct import models
from benchmarks.scoreboard.reconstruct.flows import FLOWS, LORENZ
from benchmarks.scoreboard.reconstruct.models import Model, View
from benchmarks.scoreboard.reconstruct.problems import Problem, pose
from benchmarks.scoreboard.reconstruct.studies import Study, draw_study, log_uniform, noisy, pick
from benchmarks.scoreboard.reconstruct.truth import Signals

SMALL = [*models.KINETICS, *models.POPULATIONS, models.COOLING, models.ENZYME, models.ROBERTSON]
SHAKEN = [
    *(models.SPRING, models.TWO_MASSES, models.PENDULUM, models.DUFFING, models.VAN_DER_POL, models.NEURON, LORENZ),
    *(models.FIRST_ORDER, models.TWO_LAGS, models.SHAKER, models.MOTOR, models.HEATER, models.HOUSE),
]

# Each with the state that is forced. They have forgotten their start, or nearly, and last for many time constants.
# fmt: off
STATIONARY = [
    (Model("forced_decay", {"y": "-a * y"}, {"a": 0.5}, {"y": (-1, 1)}, [View("y")], 6, (40, 300)), "y"),
    (Model("forced_chain", {"m": "-a * m", "n": "b * m - c * n"}, {"a": 0.12, "b": 0.2, "c": 0.25},
           {"m": (-2, 2), "n": (-1, 1)}, [View("m n")], 10, (40, 200)), "m"),
    (replace(models.SPRING, name="forced_spring", start={"x": (-0.1, 0.1)}, paces=(60, 300)), "v"),
    (replace(models.DUFFING, name="forced_duffing", parameters={"k": 4, "b": 4, "c": 0.4}, start={"x": (-1, 1)},
             paces=(60, 300)), "v"),
]
TRACKED = [
    Model("wandering_velocity", {"pos": "vel", "vel": "0"}, {}, {"pos": (-5, 5), "vel": (-1, 1)}, [View("pos")],
          3, (5, 50)),
    Model("wandering_acceleration", {"pos": "vel", "vel": "a", "a": "0"}, {}, {"pos": (-5, 5), "vel": (-1, 1)},
          [View("pos"), View("pos a")], 3, (5, 30)),
    Model("singer", {"pos": "vel", "vel": "a", "a": "-a / tau"}, {"tau": 1}, {"pos": (-5, 5), "vel": (-1, 1)},
          [View("pos", "tau"), View("pos a")], 2, (30, 100)),
]
# fmt: on


def exact(rng: Generator) -> Problem:
    return pose(rng, draw_study(rng, [*models.NOT_STIFF, *models.STIFF], clean=0.15))


def small(rng: Generator) -> Problem:
    """Half are sampled more often at first, as kinetics are."""
    study = draw_study(rng, SMALL, (10, 30), (15, 45), clean=0.1, finer=0.3)
    if rng.random() < 0.5:
        study = study.changed(t=study.run.t**2 / study.run.t[-1])
    return pose(rng, study)


def chaotic(rng: Generator) -> Problem:
    return pose(rng, draw_study(rng, FLOWS, (300, 20_000), clean=0.2, uneven=0.15))


def process_noise(rng: Generator) -> Problem:
    """Over one pace, the noise moves some of the states by 1 to 30% of their spread."""
    study = draw_study(rng, SHAKEN, (100, 3000), (15, 45))
    names, share = list(study.states), log_uniform(rng, 0.01, 0.3)
    forced = sorted(map(str, rng.choice(names, rng.integers(len(names)) + 1, replace=False)))
    states = study.run.forced(rng, {name: share * study.states[name].std() / study.model.pace**0.5 for name in forced})
    readings = noisy(rng, study.run.read(study.measured, states), study.sd)
    return pose(rng, study, readings, states=states, forced=",".join(forced), share=share)


def random_forcing(rng: Generator) -> Problem:
    """Nothing but the random force keeps the system moving. Half the records miss many of their samples."""
    model, state = pick(rng, STATIONARY)
    study = draw_study(rng, [model], (400, 3000), (12, 40))
    states = study.run.forced(rng, {state: 1.0})
    levels = {name: states[name].std() * 10 ** (-study.snr_db / 20) for name in study.measured}
    return _with_gaps(rng, study, states, levels, pick(rng, (0, rng.uniform(0.1, 0.5))))


def tracker(rng: Generator) -> Problem:
    """The last state wanders. A sensor's noise is sized by its signal's movement over one pace."""
    study = draw_study(rng, TRACKED, (200, 3000), (10, 35))
    states = study.run.forced(rng, {list(study.model.equations)[-1]: log_uniform(rng, 0.05, 2)})
    moves = {name: np.diff(states[name]).std() * (study.model.pace / study.dt) ** 0.5 for name in study.measured}
    moves["pos"] = np.diff(states["vel"]).std() * study.model.pace**1.5 / study.dt**0.5
    levels = {name: move * 10 ** (-study.snr_db / 20) for name, move in moves.items()}
    return _with_gaps(rng, study, states, levels, pick(rng, (0, 0.8)), ["pos"])


def _with_gaps(
    rng: Generator,
    study: Study,
    states: Signals,
    levels: dict[str, float],
    share: float,
    gapped: list[str] | None = None,
) -> Problem:
    sd = {name: np.full(len(study.run.t), level) for name, level in levels.items()}
    for name in gapped or study.measured:
        sd[name][rng.random(len(study.run.t)) < share] = np.inf
    readings = noisy(rng, study.run.read(study.measured, states), sd)
    return pose(rng, study, readings, sd=sd, states=states, answerable=True, missing=share)
