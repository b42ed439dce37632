"""The outline of an experiment. Each section's keys are checked by the part of echolens that uses them."""

from math import prod
from typing import Any

from pydantic import Field, field_validator

from echolens import limits, registry
from echolens.errors import InputError
from echolens.options import Options


class Experiment(Options):
    seed: int = Field(0, ge=0, lt=2**32)
    """Fixes every random draw: simulated noise and reservoirs."""
    system: dict[str, Any] | str | None = None
    """The equations: a system's `name`, a local `.py` file as the name, or `equations`."""
    data: dict[str, Any]
    """The recording: `file` or `simulate`, and what was measured."""
    validation: dict[str, Any] | None = None
    """Data that is scored and never fitted. Its keys override those of `data`."""
    steps: dict[str, Any]
    """What to do, in order. Left out, the system's states are found, or without a system a model is identified."""
    sweep: dict[str, list[Any]] = {}
    """Dotted keys, each with a list of values. Every combination is run."""

    @field_validator("steps")
    @classmethod
    def _some_steps(cls, steps: dict[str, Any]) -> dict[str, Any]:
        if not steps:
            raise InputError(f"There is nothing to do. List one or more of: {', '.join(registry.names('step'))}.")
        return steps

    @field_validator("sweep")
    @classmethod
    def _bounded_sweep(cls, sweep: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for key, values in sweep.items():
            if not values:
                raise InputError("There are no values to try. List some, or remove the key.", (key,))
            if key.partition(".")[0] == "sweep":
                raise InputError("A sweep cannot change itself. Remove the key.", (key,))
        if (points := prod(map(len, sweep.values()))) > limits.SWEEP_POINTS:
            raise InputError(f"It has {points} points, over the limit of {limits.SWEEP_POINTS}. Split it.")
        return sweep
