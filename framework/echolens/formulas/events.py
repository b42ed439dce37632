"""Doses and resets: changes of the state at an instant."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from pydantic import model_validator

from echolens.errors import InputError, unknown
from echolens.formulas.expressions import Expression
from echolens.formulas.vocabulary import Vocabulary
from echolens.options import Options


class EventOptions(Options):
    """A change of states at an instant. Times and amounts may be formulas of parameters and conditions."""

    at: float | str | list[float | str]
    """The time, or a list of times. A sample taken at that time is the one before the change."""
    add: dict[str, float | str] = {}
    """An amount to add to each of these states."""
    set: dict[str, float | str] = {}
    """A new value for each of these states."""

    @model_validator(mode="after")
    def _changes_something(self) -> Self:
        if not self.add and not self.set:
            raise InputError("An event changes a state. Give `add` or `set`, as in add: {gut: 100}.")
        if self.at == []:
            raise InputError("Give the event a time, or remove it.", ("at",))
        for name in self.add.keys() & self.set.keys():
            raise InputError(f"{name!r} is under both `add` and `set`. Keep one of them.", ("set", name))
        return self


class Event(NamedTuple):
    """At each of `times`, the states at the positions in `amounts` gain those amounts, from 0 if in `reset`."""

    times: list[Expression]
    amounts: dict[int, Expression]
    reset: list[int]

    @classmethod
    def of(cls, number: int, options: EventOptions, states: Sequence[str], vocabulary: Vocabulary) -> Self:
        amounts = {}
        for action, changes in ("add", options.add), ("set", options.set):
            for name, amount in changes.items():
                key = ("events", number, action, name)
                if name not in states:
                    raise InputError(unknown("state", name, states), key)
                amounts[states.index(name)] = vocabulary.constant(amount, key)
        times = options.at if isinstance(options.at, list) else [options.at]
        return cls(
            [vocabulary.constant(time, ("events", number, "at")) for time in times],
            amounts,
            [states.index(name) for name in options.set],
        )
