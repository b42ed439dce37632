"""Kinds that are experiments as people run them: replicates, several runs, doses, tables, dead times and counts."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from benchmarks.scoreboard.reconstruct import models
from benchmarks.scoreboard.reconstruct.faults import ONE_INPUT
from benchmarks.scoreboard.reconstruct.models import Model, View
from benchmarks.scoreboard.reconstruct.problems import Problem, pose
from benchmarks.scoreboard.reconstruct.studies import Study, draw_study, log_uniform, pick

QUANTIFIED = 1e-3  # of a signal's peak: an assay reports nothing smaller
DOSED = [models.DECAY, models.CHAIN, models.ORAL, models.COMPARTMENTS, models.MICHAELIS]
TRANSIENTS = [*models.KINETICS, models.LOGISTIC, models.SIR, models.COOLING]

# fmt: off
TABULATED = [
    Model("clearance", {"C": "-size * clearance(C)"}, {"size": 1}, {"C": (12, 19)}, [View("C")], 8, (1.5, 3),
          tables={"clearance": {"x": [-5, 0, 2, 5, 10, 25], "y": [-2, 0, 0.8, 1.4, 1.8, 2.1]}}),
    Model("tabulated_spring", {"x": "v", "v": "-k * force(x) - c * v"}, {"k": 10, "c": 0.25},
          {"x": (1, 2), "v": (-1, 1)}, [View("x"), View("x v")], 1.5, (3, 12),
          tables={"force": {"x": [-5, -1, -0.4, 0.4, 1, 5], "y": [-13, -1.3, -0.4, 0.4, 1.1, 8]}}),
    Model("cell", {"charge": "u / Q", "v": "(R1 * u - v) / tau"}, {"Q": 9000, "R0": 0.02, "R1": 0.015, "tau": 40},
          {"charge": (0.8, 0.95), "v": (-0.01, 0.01)}, [View("V")], 100, (8, 15), {"u": (-5, 1)},
          sensors={"V": "ocv(charge) + R0 * u + v"},
          tables={"ocv": {"x": [-0.5, 0, 0.2, 0.4, 0.6, 0.7, 0.8, 1.2], "y": [2, 3.3, 3.6, 3.7, 3.8, 3.9, 4.05, 4.4]}}),
]
# fmt: on


def replicates(rng: Generator) -> Problem:
    study = draw_study(rng, TRANSIENTS, (6, 40), (15, 40), finer=0.3)
    return pose(rng, study.changed(t=np.repeat(study.run.t, rng.integers(2, 5, len(study.run.t)))))


def start_time(rng: Generator) -> Problem:
    """The start is known, and the first sample comes well after it."""
    study = draw_study(rng, TRANSIENTS, (10, 60), (15, 45), finer=0.3)
    late = study.run.t[study.run.t > study.run.t[-1] * rng.uniform(0.02, 0.15)]
    problem = pose(rng, replace(study, told=list(study.model.equations)).changed(t=late))
    problem.settings["start_time"] = 0
    return problem


def conditions(rng: Generator) -> Problem:
    """Runs differ in their dose, and half the time in a temperature that speeds one rate. Some lack a signal."""
    study, warmed = _dosed_runs(rng), rng.random() < 0.5
    if warmed:
        model = study.model.substituted(study.unknown[0], f"{study.unknown[0]} * exp(slope * warmth)")
        study = study.changed({"slope": rng.uniform(0.03, 0.08)}, ["slope"], model=model)
        runs = [replace(run, values=run.values | {"warmth": rng.uniform(-10, 10)}) for run in study.runs]
        study = replace(study, runs=runs)
    sd = {name: values.copy() for name, values in study.sd.items()}
    if len(study.measured) > 1 and rng.random() < 0.5:
        sd[study.measured[-1]][: len(study.run.t)] = np.inf
    return _with_conditions(pose(rng, study, sd=sd, runs=len(study.runs)), ["warmth"] if warmed else [])


def per_run(rng: Generator) -> Problem:
    study = _dosed_runs(rng)
    return with_own_values(rng, study, pick(rng, study.unknown))


def with_own_values(rng: Generator, study: Study, name: str, answerable: bool | None = None) -> Problem:
    """Each run has its own dose, and its own value of the parameter `name`."""
    runs = [replace(run, values=run.values | {name: run.values[name] * rng.lognormal(0, 0.25)}) for run in study.runs]
    study = replace(study, runs=runs, per_run=(name,))
    return _with_conditions(pose(rng, study, answerable=answerable, runs=len(runs), own=name), [])


def doses(rng: Generator) -> Problem:
    """Two to six further doses. In a third of the draws, the first one's time is unknown."""
    study, count = draw_study(rng, DOSED, (25, 300), (15, 40), finer=0.5), int(rng.integers(2, 7))
    state, interval = next(iter(study.model.equations)), study.run.t[-1] / (count + 1)
    times = {f"time{k}": interval * (k + rng.uniform(-0.2, 0.2)) for k in range(1, count + 1)}
    values, unknown = times | {"dose": study.run.values[state] * rng.uniform(0.3, 1)}, pick(rng, ([], [], ["time1"]))
    problem = pose(rng, study.changed(values, unknown, doses=tuple(times)), doses=count)
    parameters = problem.settings["parameters"]
    for name in unknown:
        parameters[name]["guess"] = times[name] * rng.uniform(0.7, 1.3)
    at = [name if name in unknown else parameters.pop(name) for name in times]
    problem.settings["events"] = [{"at": at, "add": {state: "dose"}}]
    return problem


def tables(rng: Generator) -> Problem:
    problem = pose(rng, draw_study(rng, TABULATED, (30, 3000), (20, 50)))
    if "charge" in problem.study.states:
        problem.settings["initial"]["charge"] = {"guess": 0.9}
    return problem


def dead_time(rng: Generator) -> Problem:
    """The delay is known in a quarter of the draws, and otherwise guessed within a factor of four."""
    study = draw_study(rng, ONE_INPUT, (60, 3000), (20, 45), finer=2)
    dead, unknown = study.model.pace * log_uniform(rng, 0.03, 0.5), pick(rng, ([], ["dead"], ["dead"], ["dead"]))
    problem = pose(rng, study.changed({"dead": dead}, unknown), dead=dead)
    problem.settings["equations"] = study.model.substituted("u", "u(t - dead)").equations
    for name in unknown:
        problem.settings["parameters"][name]["guess"] = dead * 4 ** rng.uniform(-1, 1)
    return problem


def poisson(rng: Generator) -> Problem:
    """Counts whose mean peaks at 5 to 2000."""
    study, peak = draw_study(rng, models.POSITIVE, (15, 500)), log_uniform(rng, 5, 2000)
    sensors = {f"{name}_count": f"{name}_yield * {name}" for name in study.measured}
    yields = {f"{name}_yield": peak / signal.max() for name, signal in study.signals.items()}
    study = replace(study, measured=list(sensors)).changed(yields, model=replace(study.model, sensors=sensors))
    counts = {name: rng.poisson(np.maximum(mean, 0)).astype(float) for name, mean in study.signals.items()}
    sd = {name: np.sqrt(np.maximum(mean, 0.1)) for name, mean in study.signals.items()}
    problem = pose(rng, study, counts, sd=sd, peak=peak, snr_db=round(10 * np.log10(peak)))
    problem.records[0]["noise"] = dict.fromkeys(sensors, "poisson")
    return problem


def lognormal(rng: Generator) -> Problem:
    study = draw_study(rng, models.POSITIVE, (12, 500), (8, 30))
    width = 10 ** (-study.snr_db / 20)
    signals = {name: np.where(y > QUANTIFIED * y.max(), y, np.nan) for name, y in study.signals.items()}
    readings = {name: y * rng.lognormal(0, width, len(y)) for name, y in signals.items()}
    problem = pose(rng, study, readings, sd={name: np.nan_to_num(width * y, nan=np.inf) for name, y in signals.items()})
    problem.records[0]["noise"] = dict.fromkeys(signals, "lognormal")
    return problem


def deviations(rng: Generator) -> Problem:
    """Each sample has its own stated deviation, and they differ up to 25-fold."""
    study = draw_study(rng, models.NOT_STIFF, (12, 2000), (15, 45))
    sd = {name: level * 5 ** rng.uniform(-1, 1, len(level)) for name, level in study.sd.items()}
    problem = pose(rng, study, sd=sd)
    problem.records[0]["noise"] = sd
    return problem


def _dosed_runs(rng: Generator) -> Study:
    """The first state starts at each run's dose, and the others at zero."""
    study = draw_study(rng, DOSED, (8, 40), (15, 40), finer=0.3, runs=int(rng.integers(3, 13)))
    return replace(study, told=list(study.model.equations))


def _with_conditions(problem: Problem, others: list[str]) -> Problem:
    state = next(iter(problem.study.model.equations))
    problem.settings["conditions"], problem.settings["initial"][state] = ["dose", *others], "dose"
    for name in others:
        del problem.settings["parameters"][name]
    for record, run in zip(problem.records, problem.study.runs, strict=True):
        record["conditions"] = {"dose": run.values[state]} | {name: run.values[name] for name in others}
    return problem
