"""Kinds in which the equations, the inputs or the guesses mislead."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from benchmarks.scoreboard.reconstruct import models
from benchmarks.scoreboard.reconstruct.information import cramer_rao
from benchmarks.scoreboard.reconstruct.models import Model, View
from benchmarks.scoreboard.reconstruct.problems import Problem, pose
from benchmarks.scoreboard.reconstruct.studies import draw_study, either_sign, log_uniform, pick
from benchmarks.scoreboard.reconstruct.truth import Drive, Run, Signals, Unsuitable

BINDS = 8  # deviations between a bound and the truth beyond it, at the least
USUAL = (100, 5000), (20, 45)  # samples, and decibels
ONE_INPUT = [model for model in models.DRIVEN if len(model.inputs) == 1]
SINGLE_MODES = [models.SPRING, models.PENDULUM, models.DUFFING]

# fmt: off
INERTIAL = Model(
    "inertial", {"pos": "vel", "vel": "u"}, {}, {"pos": (-1, 1), "vel": (-1, 1)}, [View("pos")], 2, (8, 30),
    {"u": (-1, 1)},
)
SWAPPABLE = [
    models.ORAL.seen(View("C", told="gut C")),
    models.CHAIN.seen(View("B", told="B")),
    models.TWO_LAGS.seen(View("y")),
    models.TWO_MASSES.seen(View("x")),
    Model("fading_feed", {"level": "feed * exp(-fade * t) - drain * level"}, {"feed": 3, "fade": 1.2, "drain": 0.3},
          {}, [View("level", told="level")], 3, (3, 6)),
]
# A system, the state whose equation lacks a term, the term, and the range of its coefficient.
MISSING = [
    (models.PENDULUM, "om", "-extra * tanh(om / 0.05)", (0.02, 0.2)),
    (models.PENDULUM, "om", "-extra * om * abs(om)", (0.01, 0.1)),
    (models.SPRING, "v", "-extra * x**3", (0.3, 5)),
    (models.SHAKER, "v", "-extra * tanh(v / 0.1)", (0.3, 3)),
    (models.DECAY, "c", "-extra * c**2", (1e-4, 1e-3)),
    (models.LOTKA_VOLTERRA, "hare", "-extra * hare**2", (1e-4, 2e-3)),
    (models.SIR, "S", "extra * (N - S - I)", (0.005, 0.05)),
    (models.HEATER, "T", "-extra * (T - room)**2", (1e-5, 1e-4)),
    (models.VAN_DER_POL, "v", "extra * sin(1.7 * t)", (0.03, 0.3)),
]
# fmt: on


def alias(rng: Generator) -> Problem:
    """The guess is near a frequency that the sampling folds onto the true one. Naming both is right too."""
    study = draw_study(rng, SINGLE_MODES, (40, 300), (20, 45), uneven=0)
    omega = np.sqrt(study.run.values["k"])
    dt = 2 * np.pi / omega / rng.uniform(3, 8)
    problem = pose(rng, study.changed(t=dt * np.arange(min(len(study.run.t), 200))), answerable=False)
    folded = 2 * np.pi / dt * pick(rng, (1, 1, 2)) + pick(rng, (-1, 1)) * omega
    problem.settings["parameters"]["k"]["guess"] = float(folded**2 * 1.5 ** rng.uniform(-1, 1))
    return problem


def late_input(rng: Generator) -> Problem:
    """The input acts after it is logged. The record would be the same if the sensors were late instead."""
    study = draw_study(rng, ONE_INPUT, *USUAL, uneven=0, finer=4)
    delay = study.dt * pick(rng, (1.0, 2.0, rng.uniform(0.3, 4)))
    late = study.changed({"dead": delay})
    problem = pose(rng, study, faulty=late.signals, states=late.states, delay=delay)
    problem.truth.shifted = late.run.at(study.run.t + delay)
    return problem


def bound(rng: Generator) -> Problem:
    """The truth lies beyond a bound, which should be reported."""
    study = draw_study(rng, models.NOT_STIFF, (30, 3000), (20, 45))
    if not study.unknown:
        raise Unsuitable
    name, beyond = pick(rng, study.unknown), either_sign(rng, 0.05, 0.4)
    if abs(beyond) < BINDS * cramer_rao(study, study.sd).parameters[name]:
        raise Unsuitable
    problem, edge = pose(rng, study, answerable=False, bounded=name, by=beyond), study.run.values[name] * (1 + beyond)
    inside = {"min": edge, "guess": edge * rng.uniform(1.1, 3)}
    problem.settings["parameters"][name] |= inside if beyond > 0 else {"max": edge, "guess": edge / rng.uniform(1.1, 3)}
    return problem


def drift(rng: Generator) -> Problem:
    """A constant changes steadily, by 2 to 30% over the record."""
    study = draw_study(rng, [*SINGLE_MODES, models.VAN_DER_POL, models.LOTKA_VOLTERRA, *models.DRIVEN], *USUAL)
    name, change = pick(rng, study.unknown), either_sign(rng, 0.02, 0.3)
    model = study.model.substituted(name, f"{name} * (1 + change * (t / span - 0.5))")
    real = study.changed({"change": change, "span": study.run.t[-1]}, model=model)
    problem = pose(rng, study, faulty=real.signals, states=real.states, drifting=name, by=change)
    problem.truth.ranges[name] = tuple(study.run.values[name] * (1 + side * abs(change)) for side in (-0.5, 0.5))
    return problem


def missing_term(rng: Generator) -> Problem:
    """A flag is right, and so are intervals wide enough to hold the truth."""
    model, state, term, sizes = pick(rng, MISSING)
    study, size = draw_study(rng, [model], *USUAL), log_uniform(rng, *sizes)
    real = study.changed({"extra": size}, model=model.with_term(state, term))
    return pose(rng, study, faulty=real.signals, states=real.states, answerable=False, term=term, extra=size)


def feedback(rng: Generator) -> Problem:
    """A controller acts on the noisy samples against a random force. Half the time its set point never moves."""
    plants = [models.FIRST_ORDER, models.TWO_LAGS, models.MOTOR]
    study, excited = draw_study(rng, plants, (500, 3000), (35, 60), uneven=0, finer=5), rng.random() < 0.5
    run, model, output = study.run, study.model, study.measured[-1]
    unit_step = Run(model, run.values, run.t, {"u": Drive(np.zeros(1), np.ones(1), True)})
    static_gain = unit_step.at(np.array([100 * model.pace]))[output][0]
    set_point = run.drives["u"](run.t) * static_gain * excited / 2
    strength, reset = log_uniform(rng, 0.7, 4) / static_gain, pick(rng, (0, 1)) * study.dt / (2 * model.pace)
    noise = {name: rng.normal(0, sd) for name, sd in study.sd.items()}
    logged, total = np.zeros(len(run.t)), 0.0

    def control(row: int, states: Signals) -> float:
        nonlocal total
        error = set_point[row] - states[output] - noise[output][row]
        total += reset * error
        logged[row] = strength * (error + total)
        return logged[row]

    first = next(iter(model.equations))
    force = log_uniform(rng, 0.05, 0.5) * study.states[first].std() / model.pace**0.5
    states = run.forced(rng, {first: force}, control)
    control(len(run.t) - 1, {output: states[output][-1]})
    if states[output].std() > 3 * study.states[output].std():
        raise Unsuitable
    readings = {name: states[name] + noise[name] for name in study.measured}
    problem = pose(rng, study, readings, states=states, answerable=excited, integral=bool(reset))
    problem.records[0]["inputs"] = {"u": logged}
    return problem


def noisy_input(rng: Generator) -> Problem:
    study, share = draw_study(rng, [*ONE_INPUT, INERTIAL, INERTIAL], *USUAL, finer=4), log_uniform(rng, 0.02, 0.3)
    problem = pose(rng, study, share=share)
    inputs = problem.records[0]["inputs"]
    inputs["u"] = rng.normal(inputs["u"], share * inputs["u"].std())
    return problem


def large_offset(rng: Generator) -> Problem:
    """The first state sits a thousand to a hundred million of its spreads from zero. The guess is within a few."""
    choices = [model.seen(model.views[0]) for model in (*SINGLE_MODES, models.VAN_DER_POL, models.SHAKER)]
    study = draw_study(rng, choices, (50, 5000), (20, 50))
    name = study.measured[0]
    spread, problem = study.states[name].std(), pose(rng, study)
    level = spread * log_uniform(rng, 1e3, 1e8)
    problem.settings["equations"] = study.model.substituted(name, f"{name} - level").equations
    problem.settings["parameters"]["level"] = {"guess": level + spread * rng.normal()}
    problem.truth.parameters["level"], problem.truth.origins["level"] = level, level - spread
    for signals in problem.records[0]["measured"], problem.truth.states[0]:
        signals[name] = signals[name] + level
    problem.about["level"] = round(level)
    return problem


def onset(rng: Generator) -> Problem:
    """An input of known size is switched on at an unknown time, which is guessed somewhere in the record."""
    study = draw_study(rng, [model for model in ONE_INPUT if model is not models.TANKS], (30, 2000), (15, 45))
    model, span = replace(study.model.substituted("u", "size * step(t - onset)"), inputs={}), study.run.t[-1]
    values = {"size": study.model.inputs["u"][1] * rng.uniform(0.5, 1), "onset": span * rng.uniform(0.1, 0.6)}
    problem = pose(rng, study.changed(values, ["onset"], model=model, drives={}, switches=("onset",)))
    problem.settings["parameters"]["onset"]["guess"] = span * rng.uniform(0.05, 0.8)
    return problem


def short_pulse(rng: Generator) -> Problem:
    """A pulse far shorter than the sampling interval, at a known time. Half the time its height is unknown."""
    choices = [models.DECAY, models.COOLING, models.COMPARTMENTS, models.MICHAELIS, models.SPRING, models.PENDULUM]
    study = draw_study(rng, choices, (20, 1000), (20, 45))
    state = {"spring": "v", "pendulum": "om"}.get(study.model.name, next(iter(study.states)))
    begin, width = study.run.t[-1] * rng.uniform(0.2, 0.7), study.dt * log_uniform(rng, 0.005, 0.3)
    values = {"begin": begin, "end": begin + width, "height": rng.uniform(0.5, 2) * study.states[state].std() / width}
    model = study.model.with_term(state, "height * step(t - begin) * step(end - t)")
    return pose(rng, study.changed(values, pick(rng, ([], ["height"])), model=model, switches=("begin", "end")))


def swapped_rates(rng: Generator) -> Problem:
    """Two sets of values give the same record, so only `not_identifiable` is always right."""
    study = draw_study(rng, SWAPPABLE, (20, 1000), (20, 50))
    return pose(rng, study, answerable=False)
