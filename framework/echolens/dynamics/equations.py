"""A system written as text."""

from collections.abc import Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from jax import Array
from pydantic import Field

from echolens.dynamics.expressions import Expression
from echolens.dynamics.unknowns import numbers
from echolens.errors import InputError
from echolens.interfaces.system import OdeSystem, Parameters, Vector


class Equations(OdeSystem):
    """Each state's derivative as a formula: `Equations(equations={"x": "-k * x"}, parameters={"k": 2})`."""

    class Options(OdeSystem.Options):
        equations: dict[str, str | float] = Field(min_length=1)
        """Each state, with its derivative."""
        define: dict[str, str | float] = {}
        """Terms that the equations share."""
        inputs: list[str] = []
        """Names of the measured inputs. An experiment file takes them from `data.inputs`."""

    def __init__(self, options: Options | None = None, /, **settings: Any) -> None:
        options = self.Options.parse(settings) if options is None else options
        self.states, self.inputs = tuple(options.equations), tuple(options.inputs)
        self.defaults = numbers(options.parameters)
        super().__init__(options)
        self.derivatives = self._parse("equations")
        terms = self._parse("define")
        try:
            order = TopologicalSorter({name: sorted(term.names) for name, term in terms.items()})
            self._terms = {name: terms[name] for name in order.static_order() if name in terms}
        except CycleError as error:
            circle = " → ".join(error.args[1])
            raise InputError(f"define: {circle} is a circle. Write one of them out.", ("define",)) from None

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        scope = self._scope(t, y, u, params)
        return [derivative(scope) for derivative in self.derivatives.values()]

    def _parse(self, key: str) -> dict[str, Expression]:
        formulas, declared = getattr(self.options, key), self._declared()
        return {name: Expression(str(text), declared, (key, name)) for name, text in formulas.items()}

    def _scope(self, t: Array, y: Array, u: Array, params: Parameters) -> dict[str, Array]:
        scope = super()._scope(t, y, u, params)
        for name, term in self._terms.items():
            scope[name] = term(scope)
        return scope

    def _names(self) -> dict[str, Sequence[str]]:
        return {**super()._names(), "defined term": list(self.options.define)}
