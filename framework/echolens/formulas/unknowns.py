"""Values of a system that are to be estimated, and the limits on them."""

from collections.abc import Mapping
from math import inf, isfinite, isnan, nan, sqrt
from typing import Self

from pydantic import Field, model_validator

from echolens.errors import InputError
from echolens.options import Options


class Guess(Options):
    """A value to estimate."""

    guess: float
    """Where the search starts. The right order of magnitude is usually enough."""


class Bounds(Options):
    """The range of a value."""

    min: float | None = None
    """The least value allowed."""
    max: float | None = None
    """The greatest value allowed."""

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        low, high = self.bounds
        if low >= high:
            raise InputError(f"min ({low:g}) must be below max ({high:g}). For a known value, give a number.")
        return self


class Prior(Options):
    """What was known of a parameter before the experiment: a normal distribution."""

    mean: float
    """The likeliest value."""
    sd: float = Field(gt=0)
    """The standard deviation."""


class Unknown(Bounds, Guess):
    """A parameter to estimate."""

    guess: float = Field(default_factory=lambda: nan)
    """Where the search starts. Left out, it is the prior's mean, or midway between `min` and `max`."""
    per_run: bool = False
    """Estimate a value for each run."""
    prior: Prior | None = None
    """What was known before the experiment."""

    @model_validator(mode="after")
    def _guess_within_bounds(self) -> Self:
        low, high = self.bounds
        if isnan(self.guess):
            vars(self)["guess"] = self._central()
        if not low <= self.guess <= high:
            raise InputError(f"The guess {self.guess:g} is outside [{low:g}, {high:g}]. Move it inside.")
        return self

    def _central(self) -> float:
        low, high = self.bounds
        if self.prior and low <= self.prior.mean <= high:
            return self.prior.mean
        if isfinite(low) and isfinite(high):
            return sqrt(low) * sqrt(high) if low > 0 else low / 2 + high / 2
        if self.prior:
            raise InputError(f"The prior's mean is outside [{low:g}, {high:g}]. Move it inside, or add a `guess`.")
        raise InputError("The key 'guess' is required, unless there are both `min` and `max`, or a `prior`. Add it.")


def numbers(given: Mapping[str, float | Guess]) -> dict[str, float]:
    """Each known value or guess."""
    return {name: value.guess if isinstance(value, Guess) else value for name, value in given.items()}
