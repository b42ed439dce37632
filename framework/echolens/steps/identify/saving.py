"""A linear model as the arrays of a model file. Files of 0.1.1 lack all that is optional here."""

from collections.abc import Mapping
from dataclasses import astuple, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.results import Estimate
from echolens.steps.identify.figures import Decay, Figures, Mode
from echolens.steps.identify.simulation import RecordEnds
from echolens.steps.identify.spread import Disturbance
from echolens.steps.identify.state_space import StateSpace, Uncertainty


def to_arrays(model: Any) -> dict[str, NDArray[Any]]:
    parts = {
        **{name: getattr(model.system, name) for name in (*"abcd", "delay", "hold")},
        **model.ends._asdict(),
        **{f"deviations_{name}": part for name, part in model.deviations._asdict().items()},
        **{f"disturbance_{name}": part for name, part in model.disturbance._asdict().items()},
        **{name: np.array(getattr(model, name), str) for name in ("outputs", "inputs", "warnings")},
        "verdict": model.verdict,
        "dt": model.dt,
        "time_unit": model.time_unit or "",
        "modes": [np.hstack(astuple(mode)[:3]) for mode in model.modes],
        "decays": [np.hstack(astuple(decay)) for decay in model.decays],
        "gains": [[astuple(gain) for gain in row.values()] for row in model.gains.values()],
        "dead_times": [astuple(delay) for delay in model.dead_times.values()],
    }
    return {name: np.asarray(value) for name, value in parts.items()}


def fields_from(arrays: Mapping[str, NDArray[Any]]) -> dict[str, Any]:
    """Raises ValueError if the arrays do not fit together."""
    system = StateSpace(**{name: arrays[name] for name in (*"abcd", "delay")}, hold=arrays["hold"].item())
    outputs, inputs, dt = tuple(arrays["outputs"].tolist()), tuple(arrays["inputs"].tolist()), arrays["dt"].item()
    ends = RecordEnds(*(arrays[name] for name in RecordEnds._fields))
    deviations, disturbance = Uncertainty.of(system, None), Disturbance.white(np.full(len(outputs), np.nan))
    if "deviations_a" in arrays:
        deviations = Uncertainty(*(arrays[f"deviations_{name}"] for name in Uncertainty._fields))
        disturbance = Disturbance._make(arrays[f"disturbance_{name}"] for name in Disturbance._fields)
    _check_shapes(system, len(outputs), len(inputs), ends, deviations, disturbance)
    return {
        "system": system,
        "deviations": deviations,
        "disturbance": disturbance,
        "figures": _as_saved(Figures.of(system, deviations, (outputs, inputs), dt), arrays),
        "ends": ends,
        "outputs": outputs,
        "inputs": inputs,
        "dt": dt,
        "time_unit": (arrays["time_unit"].item() or None) if "time_unit" in arrays else None,
        "verdict": arrays["verdict"].item(),
        "warnings": tuple(arrays["warnings"].tolist()),
    }


def _as_saved(derived: Figures, arrays: Mapping[str, NDArray[Any]]) -> Figures:
    """The matrices give the shapes and the zeros, but not the shares, nor the intervals that span rival models."""
    modes = []
    for row in arrays["modes"].reshape(-1, 7).tolist():
        like = min(derived.modes, key=lambda mode: abs(mode.frequency_hz.value - row[0]))
        modes.append(Mode(Estimate(*row[:3]), Estimate(*row[3:6]), row[6], like.shape, like.shape_margin))
    decays = (Decay(Estimate(*row[:3]), row[3]) for row in arrays["decays"].reshape(-1, 4).tolist())
    saved = replace(derived, modes=tuple(modes), decays=tuple(decays))
    if "gains" not in arrays:
        return saved

    def by_input(rows: NDArray[Any]) -> dict[str, Estimate]:
        return {
            name: Estimate(*row) for name, row in zip(derived.dead_times, rows.reshape(-1, 3).tolist(), strict=True)
        }

    gains = dict(zip(derived.gains, map(by_input, arrays["gains"]), strict=True))
    return replace(saved, gains=gains, dead_times=by_input(arrays["dead_times"]))


def _check_shapes(
    system: StateSpace, p: int, m: int, ends: RecordEnds, deviations: Uncertainty, disturbance: Disturbance
) -> None:
    n, own, errors, recent = len(system.a), disturbance.state.size, len(deviations.a), ends.last_times.size
    expected: list[tuple[Any, Any]] = [
        *zip(ends, [(2,), (n,), (n,), (p,), (p,), (m,), (2, m), (recent,), (m, recent)], strict=True),
        *zip(deviations, [(errors, *shape) for shape in [(n, n), (n, m), (p, n), (p, m), (m,)]], strict=True),
        *zip(disturbance, [(own, own), (own, p), (p, own), (p, p), (own,), ()], strict=True),
        (system.d, (p, m)),
    ]
    if not recent or any(np.shape(array) != shape for array, shape in expected):
        raise ValueError(f"its arrays do not suit a model of {n} states, {m} inputs and {p} outputs")
