"""Values of a system that are to be estimated."""

from collections.abc import Mapping
from math import inf
from typing import Self

from pydantic import model_validator

from echolens.errors import InputError
from echolens.options import Options


class Guess(Options):
    """A value to estimate."""

    guess: float
    """Where the search starts. The right order of magnitude is usually enough."""


class Unknown(Guess):
    """A parameter to estimate."""

    min: float | None = None
    """The least value allowed."""
    max: float | None = None
    """The greatest value allowed."""

    @property
    def bounds(self) -> tuple[float, float]:
        return -inf if self.min is None else self.min, inf if self.max is None else self.max

    @model_validator(mode="after")
    def _guess_within_bounds(self) -> Self:
        low, high = self.bounds
        if low >= high:
            raise InputError(f"min ({low:g}) must be below max ({high:g}). For a known value, give a number.")
        if not low <= self.guess <= high:
            raise InputError(f"The guess {self.guess:g} is outside [{low:g}, {high:g}]. Move it inside.")
        return self


def numbers(given: Mapping[str, float | Guess]) -> dict[str, float]:
    """Each known value or guess."""
    return {name: value.guess if isinstance(value, Guess) else value for name, value in given.items()}
