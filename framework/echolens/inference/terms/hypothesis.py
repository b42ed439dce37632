"""A hypothesis is the given equations with some terms added and some struck out. Here it becomes a model to fit."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import count, islice
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.equations import Equations
from echolens.dynamics.flow import Flow, Readings, Scheme
from echolens.dynamics.interpreted import InterpretedFlow, InterpretedReadings
from echolens.formulas.expressions import written
from echolens.formulas.syntax import Node
from echolens.inference.challenges import Term
from echolens.inference.grid import Indices
from echolens.inference.model import Model, Point
from echolens.inference.screening import Mask
from echolens.inference.terms.candidates import Candidate

NAME = re.compile(r"(?<![\w.])[^\W\d]\w*")
GIVEN_PRICE = 2.0  # in deviance: a term that the user wrote stays if the record gives it any support
SHARPEST, SOFTEST = 1e-3, 3.0  # of the widest knee that is tried: the range within which one is fitted


class Added(NamedTuple):
    """A term's numbers."""

    candidate: Candidate
    width: float
    """Of the prior on its coefficient."""
    coefficient: float
    knee: float = 0.0


class Summand(NamedTuple):
    """One of the terms that a given equation adds up."""

    state: str
    sign: str
    formula: str


Key: TypeAlias = frozenset[Term | Summand]


class InterpretedModel(Model):
    """A search tries hundreds of models, and could not compile one in the time that it takes to fit twenty."""

    @classmethod
    def like(cls, model: Model) -> "InterpretedModel":
        return cls(**{each.name: getattr(model, each.name) for each in fields(model)})

    def flow_between(self, scheme: Scheme, start: Floats, end: Floats, nodes: slice | Indices = slice(None)) -> Flow:
        return InterpretedFlow(self.system, scheme, self.grid.drives, self.grid.run[nodes], start, end)

    def _sensors(self, scheme: Scheme, t: Floats) -> Readings:
        return InterpretedReadings(self.system, scheme, self.grid.drives, self.grid.sensors, self.grid.run, t)


@dataclass(frozen=True)
class Hypothesis:
    given: Equations
    added: Mapping[Term, Added] = field(default_factory=dict)
    struck: frozenset[Summand] = frozenset()
    values: Mapping[str, Floats] = field(default_factory=dict)
    """Of the given unknowns, where they have been fitted: one entry, or one for each run."""

    @property
    def key(self) -> Key:
        """What tells one hypothesis from another, whatever its numbers."""
        return frozenset([*self.added, *self.struck])

    @cached_property
    def complexity(self) -> float:
        """The price of the added terms."""
        return sum(added.candidate.price for added in self.added.values())

    @property
    def price(self) -> float:
        """−2 log of its prior odds."""
        return self.complexity - GIVEN_PRICE * len(self.struck)

    @cached_property
    def summands(self) -> list[Summand]:
        """Those that are not struck out."""
        return [each for each in summands(self.given) if each not in self.struck]

    @cached_property
    def restorable(self) -> list[Summand]:
        """Those that are struck out, and took no unknown with them."""
        return sorted(self.struck) if len(self.unknowns) == len(self.given.unknowns) else []

    @cached_property
    def names(self) -> dict[Term, tuple[str, str]]:
        """Of each added term's coefficient and knee."""
        taken = set(NAME.findall(repr(self.given.options)))
        free = ((f"c{n}", f"k{n}") for n in count(1) if taken.isdisjoint([f"c{n}", f"k{n}"]))
        return dict(zip(self.added, islice(free, len(self.added)), strict=True))

    @cached_property
    def equations(self) -> dict[str, str]:
        """An equation that loses nothing keeps the user's own words."""
        parts = {
            state: [f"+ {formula.text}"] * (formula.text not in ("0", "0.0"))
            for state, formula in self.given.derivatives.items()
        }
        for state in {each.state for each in self.struck}:
            parts[state] = [f"{each.sign} {each.formula}" for each in self.summands if each.state == state]
        for term, (coefficient, knee) in self.names.items():
            parts[term.state].append(f"+ {times(coefficient, self.added[term].candidate.at(knee))}")
        return {state: re.sub(r"^\+ |^(-) ", r"\1", " ".join(each)) or "0" for state, each in parts.items()}

    @cached_property
    def unknowns(self) -> list[str]:
        """The given ones, less those that only a struck term used."""
        if not self.struck:
            return list(self.given.unknowns)
        others = self.given.options.model_dump(exclude={"equations", "define", "parameters"})
        named = NAME.findall(repr([self.equations, others]))
        used = self.given.vocabulary.sources(*(Node("name", name) for name in named))
        return [name for name in self.given.unknowns if name in used]

    @cached_property
    def settings(self) -> dict[str, Any]:
        """As the `system` of an experiment, with the present numbers as guesses."""
        given: dict[str, Any] = self.given.options.model_dump(exclude_defaults=True) | {"equations": self.equations}
        parameters = given.pop("parameters", {})
        for name in self.given.unknowns:
            guess = float(np.mean(self.values.get(name, self.given.values[name])))
            parameters[name] = parameters[name] | {"guess": guess} if name in self.unknowns else 0.0
        for term, (coefficient, knee) in self.names.items():
            added = self.added[term]
            parameters[coefficient] = {"guess": added.coefficient}
            if knees := added.candidate.knees:
                low, high = SHARPEST * knees[-1], SOFTEST * knees[-1]
                parameters[knee] = {"guess": min(max(added.knee, low), high), "min": low, "max": high}
        return given | {"parameters": parameters}

    @property
    def numbers(self) -> dict[str, float]:
        """Every parameter's value. One that differs between runs has its mean."""
        given = self.settings["parameters"].items()
        return {name: value["guess"] if isinstance(value, dict) else value for name, value in given}

    def spelled(self, term: Term) -> str:
        """Its formula, with a number for any knee."""
        return self.added[term].candidate.at(f"{self.added[term].knee:.6g}")

    def with_numbers(self, term: Term) -> str:
        """Its formula and coefficient, to three digits."""
        added = self.added[term]
        return times(f"{added.coefficient:.3g}", added.candidate.at(f"{added.knee:.3g}"))

    def model(self, like: Model, states: Floats) -> tuple[Model, Point]:
        """On the grid of another model and with its integrator, each coefficient under its prior."""
        model = InterpretedModel.of(Equations(**self.settings), like.grid, like.scheme.method)
        widths = {self.names[term][0]: added.width for term, added in self.added.items()}
        sizes = {
            quantity.name: quantity.size
            for quantity in like.unknowns.quantities
            if quantity.name in self.given.unknowns
        }
        quantities = [
            replace(each, size=widths[each.name], prior=(0.0, widths[each.name]))
            if each.name in widths
            else replace(each, size=sizes.get(each.name, each.size))
            for each in model.unknowns.quantities
        ]
        model = replace(model, scheme=like.scheme, unknowns=replace(model.unknowns, quantities=tuple(quantities)))
        theta = model.unknowns.guess.copy()
        for name in self.values.keys() & model.system.unknowns:
            theta[entries(model, name)] = self.values[name]
        return model, Point(states, theta)

    def at(self, model: Model, theta: Floats) -> "Hypothesis":
        """With the numbers of its model's θ."""
        found = {name: theta[entries(model, name)] for name in model.system.unknowns}
        added = {
            term: self.added[term]._replace(
                coefficient=float(found[coefficient][0]), knee=float(found.get(knee, [0])[0])
            )
            for term, (coefficient, knee) in self.names.items()
        }
        return replace(self, added=added, values={name: found[name] for name in found.keys() & self.given.unknowns})


def entries(model: Model, name: str) -> Indices:
    """Where a parameter stands in θ."""
    return np.flatnonzero(model.unknowns.owner == list(model.system.unknowns).index(name))


def times(coefficient: str, formula: str) -> str:
    return coefficient if formula == "1" else f"{coefficient} * {formula}"


def summands(system: Equations) -> list[Summand]:
    return [
        Summand(state, sign, _text(node))
        for state, formula in system.derivatives.items()
        for sign, node in _expanded(formula.tree, "+")
        if node != Node("number", 0.0)
    ]


def _text(product: Node) -> str:
    """A power among the factors needs no brackets."""
    parts = (f"{sign} {written(each, bracketed=each.value != '^')}" for sign, each in _factors(product))
    return " ".join(parts).removeprefix("* ").replace(" ^ ", "**")


def _expanded(node: Node, sign: str) -> Iterator[tuple[str, Node]]:
    """The terms of a sum. A product with one sum among its factors is multiplied out."""
    opposite = "+" if sign == "-" else "-"
    if is_sum(node):
        for own, operand in zip("+" + node.value, node.operands, strict=True):
            yield from _expanded(operand, sign if own == "+" else opposite)
        return
    factors = _factors(node)
    if len(factors) > 1 and factors[0][1] == Node("number", -1.0) and factors[1][0] == "*":
        yield from _expanded(_product(factors[1:]), opposite)
    elif len(sums := [k for k, (operator, each) in enumerate(factors) if operator == "*" and is_sum(each)]) == 1:
        before, after = factors[: sums[0]], factors[sums[0] + 1 :]
        for own, part in _expanded(factors[sums[0]][1], sign):
            yield own, _product([*before, *_factors(part), *after])
    else:
        yield sign, _product(factors)


def is_sum(node: Node) -> bool:
    return node.kind == "chain" and node.value[0] in "+-"


def _factors(node: Node) -> list[tuple[str, Node]]:
    """Each with the operator before it."""
    if node.kind != "chain" or node.value[0] not in "*/":
        return [("*", node)]
    return [*_factors(node.operands[0]), *zip(node.value, node.operands[1:], strict=True)]


def _product(factors: list[tuple[str, Node]]) -> Node:
    operators, operands = zip(*factors, strict=True)
    return Node("chain", "".join(operators[1:]), operands) if factors[1:] else operands[0]


def definitions(model: Model) -> Mask:
    """The equations such as x' = v, where v is hidden. A term in one of them would only redefine v."""
    system, hidden = model.system, np.array(model.system.states)[model.hidden].tolist()
    assert isinstance(system, Equations)
    return np.array([formula.text in hidden and formula.text != state for state, formula in system.derivatives.items()])
