"""The names that one system's formulas share, and what each formula depends on through them."""

from collections.abc import Collection, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.formulas.expressions import Delay, Expression, Key, evaluate
from echolens.formulas.syntax import Node
from echolens.formulas.tables import LookupTable


class Vocabulary:
    """Parses formulas over the `declared` names. `constants` are those of them that are fixed within a run."""

    def __init__(
        self,
        declared: Collection[str] = (),
        constants: Collection[str] = (),
        inputs: Collection[str] = (),
        tables: Mapping[str, LookupTable] | None = None,
        define: Mapping[str, str | float] | None = None,
    ) -> None:
        self.constants, self.tables = frozenset(constants), tables or {}
        self.delays: dict[str, Delay] = {}
        """Each input at an earlier time that the formulas so far mention."""
        self._declared, self._inputs = declared, inputs
        terms = {name: self._expression(text, ("define", name)) for name, text in (define or {}).items()}
        try:
            order = TopologicalSorter({name: sorted(term.names) for name, term in terms.items()})
            self.terms = {name: terms[name] for name in order.static_order() if name in terms}
        except CycleError as error:
            circle = " → ".join(error.args[1])
            raise InputError(f"define: {circle} is a circle. Write one of them out.", ("define",)) from None
        self._sources: dict[str, frozenset[str]] = {}
        for name, term in self.terms.items():
            self._sources[name] = self.sources(term.tree)
        for term in terms.values():
            self._add_delays(term)

    def formula(self, text: str | float, key: Key) -> Expression:
        expression = self._expression(text, key)
        self._add_delays(expression)
        return expression

    def constant(self, text: str | float, key: Key) -> Expression:
        """A formula of parameters and conditions."""
        expression = self._expression(text, key)
        self._require_constant(expression, expression.tree, "This")
        return expression

    def sources(self, *nodes: Node) -> frozenset[str]:
        """The states, parameters, conditions, inputs and `t` on which `nodes` depend."""
        names = set().union(*(node.names for node in nodes))
        return frozenset().union(*(self._sources.get(name, {name}) for name in names))

    def needed(self, *nodes: Node) -> list[str]:
        """The defined terms that `nodes` use, each after those that it uses itself."""
        names = set().union(*(node.names for node in nodes)) if self.terms else set()
        for name in reversed(self.terms):
            if name in names:
                names |= self.terms[name].names
        return [name for name in self.terms if name in names]

    def walk(self, *nodes: Node) -> Iterator[Node]:
        """Every node under `nodes` and their terms, each after those on which it depends."""
        for tree in [*(self.terms[name].tree for name in self.needed(*nodes)), *nodes]:
            yield from tree.walk()

    def value(self, node: Node, scope: Mapping[str, Any]) -> Floats:
        """By NumPy, over arrays that broadcast."""
        with np.errstate(all="ignore"):
            known = dict(scope)
            for name in self.needed(node):
                known[name] = evaluate(self.terms[name].tree, known, np)
            return np.asarray(evaluate(node, known, np), float)

    def _expression(self, text: str | float, key: Key) -> Expression:
        return Expression(str(text), self._declared, key, self.tables, self._inputs)

    def _add_delays(self, expression: Expression) -> None:
        for delay in expression.delays.values():
            self._require_constant(expression, delay.lag, f"The delay of {delay.input}")
        self.delays |= expression.delays

    def _require_constant(self, expression: Expression, node: Node, subject: str) -> None:
        for name in sorted(self.sources(node) - self.constants):
            expression.refuse(f"{subject} may use only parameters and conditions, and {name} changes in time.")
