"""What a forecast is asked for: how far, by which method, and under which inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from echolens import limits
from echolens.arrays import Floats
from echolens.errors import InputError, unknown
from echolens.options import Options

Method: TypeAlias = Literal["equations", "linear", "reservoir"]

MOST_STEPS = limits.SAMPLES // 20  # each step is taken by a whole ensemble


class ForecastOptions(Options):
    """Settings of the `forecast` step."""

    horizon: float | None = Field(default=None, gt=0)
    """How far past the last sample, in units of time. By default a tenth of the record."""
    method: Literal["auto"] | Method = "auto"
    """`auto` takes the equations after `reconstruct`, the linear model after `identify`, else a reservoir."""
    inputs: dict[str, float | list[float]] = {}
    """Each input's future: a constant, or a value for each step. By default it keeps its last value."""


@dataclass(frozen=True)
class Future:
    """The times of a forecast, and each input at those times."""

    t: Floats
    inputs: dict[str, Floats]
    warnings: tuple[str, ...]

    @classmethod
    def after(cls, t: Floats, dt: float, inputs: Mapping[str, ArrayLike], options: ForecastOptions) -> "Future":
        """Steps of `dt` from the end of a record with these times and inputs."""
        horizon = options.horizon or (t[-1] - t[0]) / 10
        if horizon / dt > MOST_STEPS:
            raise InputError(
                f"A horizon of {horizon:g} is {horizon / dt:.3g} samples of {dt:.6g}, and the limit is "
                f"{MOST_STEPS:,}. The horizon is in units of time; shorten it.",
                ("horizon",),
            )
        steps = max(1, round(horizon / dt))
        for name, given in options.inputs.items():
            if name not in inputs:
                raise InputError(unknown("input", name, inputs), ("inputs", name))
            if isinstance(given, list) and len(given) < steps:
                message = f"The input {name!r} has {len(given)} values. Give one for each of the {steps} steps."
                raise InputError(message, ("inputs", name))
        last = {name: np.asarray(past)[np.isfinite(past)][-1] for name, past in inputs.items()}
        return cls(
            t[-1] + dt * np.arange(1, steps + 1),
            {name: np.resize(options.inputs.get(name, last[name]), steps).astype(float) for name in inputs},
            tuple(
                f"The forecast holds the input {name} at its last value, {last[name]:.6g}. "
                "Give its future in the forecast's `inputs` if it will change."
                for name in inputs
                if name not in options.inputs
            ),
        )
