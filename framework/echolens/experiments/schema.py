"""The outline of an experiment. Each section's keys are checked by the part of echolens that uses them."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from math import prod
from typing import Any

from pydantic import Field, field_validator

from echolens import limits
from echolens.errors import InputError, unknown
from echolens.options import Options

STEPS = ("denoise", "reconstruct", "identify", "forecast")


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
    """What to do, in order. Left out, it is `reconstruct` with a system and `identify` without."""
    sweep: dict[str, list[Any]] = {}
    """Dotted keys, each with a list of values. Every combination is run."""

    @field_validator("steps")
    @classmethod
    def _known_steps(cls, steps: dict[str, Any]) -> dict[str, Any]:
        if not steps:
            raise InputError(f"There is nothing to do. List one or more of: {', '.join(STEPS)}.")
        for name in steps:
            if name not in STEPS:
                raise InputError(unknown("step", name, STEPS), (name,))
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


@contextmanager
def under(*section: str | int) -> Iterator[None]:
    """Make the key of bad input, and the start of its message, relative to what holds `section`."""
    try:
        yield
    except InputError as error:
        key = (*section, *error.key)
        reason = str(error).removeprefix(f"{_dotted(error.key)}: ")
        raise InputError(f"{_dotted(key)}: {reason}", key) from error.__cause__


def check_keys(settings: Iterable[str], options: type[Options], *others: str) -> None:
    """Refuse a key that is neither one of `options` nor among the `others` that share their section."""
    valid = [*others, *options.model_fields]
    for key in settings:
        if key not in valid:
            raise InputError(unknown("key", key, valid), (key,))


def named(settings: Any) -> dict[str, Any]:
    """A component's settings, which may be written as its name alone."""
    if isinstance(settings, str):
        return {"name": settings}
    if not isinstance(settings, dict | None):
        raise InputError(f"Give a name or a mapping of options, not {settings!r:.60}.")
    if not isinstance((settings or {}).get("name", ""), str):
        raise InputError("Give a name. `echolens list` shows them.", ("name",))
    return dict(settings or {})


def _dotted(key: tuple[str | int, ...]) -> str:
    """As `--set` spells it."""
    return ".".join(map(str, key)).removeprefix("steps.")
