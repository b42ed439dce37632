"""A linear model's figures for `result.json`, for the terminal and as a table."""

from collections.abc import Mapping
from dataclasses import is_dataclass
from math import isfinite, isnan
from typing import Any

import numpy as np

from echolens.results import Estimate, side_by_side
from echolens.steps.identify.units import duration_unit, frequency_unit, rate_unit

MOST_SHOWN = 12  # of each kind of figure


def summary(model: Any) -> dict[str, Any]:
    disturbance = model.disturbance
    figures = {
        "order": model.order,
        "poles": model.poles.tolist(),
        "modes": model.modes,
        "decays": [vars(decay) | {"time_constant": decay.time_constant} for decay in model.decays],
        "gains": model.gains,
        "zeros": model.zeros,
        "transition": model.transition.tolist(),
        "equation": model.equation,
        "delay": model.delay,
        "dead_times": model.dead_times,
        "offset": model.offset,
        "drift": dict(zip(model.outputs, model.ends.drift.tolist(), strict=True)),
        "state_space": {name: getattr(model.system, name).tolist() for name in "abcd"},
        "hold": model.system.hold,
        "disturbance": {
            "order": len(disturbance.a),
            "innovation_sd": dict(zip(model.outputs, np.sqrt(disturbance.covariance.diagonal()).tolist(), strict=True)),
        },
    }
    return {name: _plain(figure) for name, figure in figures.items()}


def headlines(model: Any) -> dict[str, str]:
    unit, rows = model.time_unit, {"order": str(model.order)}
    for number, mode in enumerate(model.modes[:MOST_SHOWN], 1):
        frequency = f"{_text(mode.frequency_hz)} {frequency_unit(unit)}"
        rows[f"mode {number} frequency"] = f"{frequency}, {mode.share:.1%} of the signal"
        rows[f"mode {number} damping ratio"] = _text(mode.damping_ratio)
    for number, decay in enumerate(model.decays[:MOST_SHOWN], 1):
        rows[f"decay {number} rate"] = f"{_text(decay.rate)} {rate_unit(unit)}, {decay.share:.1%} of the signal"
        rows[f"decay {number} time constant"] = f"{_text(decay.time_constant)} {duration_unit(unit)}"
    gains = [(f"gain from {u} to {y}", _text(gain)) for y, row in model.gains.items() for u, gain in row.items()]
    rows |= gains[:MOST_SHOWN]
    rows |= {f"delay of {u}": f"{_text(lag)} {duration_unit(unit)}" for u, lag in model.dead_times.items() if lag.value}
    if states := len(model.disturbance.a):
        rows["disturbance"] = f"of order {states}, fitted beside the model"
    lines = model.equation.split("\n") if model.order <= MOST_SHOWN else []
    return rows | {f"equation of {y}": line for y, line in zip(model.outputs[:MOST_SHOWN], lines, strict=False)}


def columns(model: Any) -> dict[str, Any]:
    """The simulated outputs, with the number of their run if there are several."""
    if len(model.runs) < 2:
        return side_by_side({"t": model.t}, model.fitted)
    times = [run.recording.t for run in model.runs]
    index = {"run": np.repeat(np.arange(len(times)), [len(t) for t in times]), "t": np.concatenate(times)}
    return side_by_side(index, {y: np.concatenate([run.simulated[y] for run in model.runs]) for y in model.outputs})


def _text(estimate: Estimate) -> str:
    return f"{estimate.value:.7g}" if isnan(estimate.low) or estimate.low == estimate.high else str(estimate)


def _plain(figure: Any) -> Any:
    """In the types of strict JSON, where an unknown or open end of an interval is null."""
    if is_dataclass(figure):
        return _plain(vars(figure))
    if isinstance(figure, Mapping):
        return {name: _plain(part) for name, part in figure.items()}
    if isinstance(figure, complex):
        return _plain([figure.real, figure.imag])
    if isinstance(figure, list | tuple):
        return [_plain(part) for part in figure]
    return None if isinstance(figure, float) and not isfinite(figure) else figure
