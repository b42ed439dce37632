"""A system written as text."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from jax import Array
from pydantic import Field

from echolens.formulas.syntax import Node
from echolens.formulas.unknowns import numbers
from echolens.interfaces.system import OdeSystem, Parameters, Vector
from echolens.programs import Program


class Equations(OdeSystem):
    """Each state's derivative as a formula: `Equations(equations={"x": "-k * x"}, parameters={"k": 2})`."""

    class Options(OdeSystem.Options):
        equations: dict[str, str | float] = Field(min_length=1)
        """Each state, with its derivative."""
        define: dict[str, str | float] = {}
        """Terms that the formulas share."""
        inputs: list[str] = []
        """Names of the measured inputs. An experiment file takes them from `data.inputs`."""

    def __init__(self, options: Options | None = None, /, **settings: Any) -> None:
        options = self.Options.parse(settings) if options is None else options
        self.states, self.inputs = tuple(options.equations), tuple(options.inputs)
        self.defaults = numbers(options.parameters)
        super().__init__(options)
        self.derivatives = {
            name: self.vocabulary.formula(text, ("equations", name)) for name, text in options.equations.items()
        }

    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        scope = self._scope(t, y, u, params)
        return [derivative(scope) for derivative in self.derivatives.values()]

    @property
    def formula_trees(self) -> list[Node]:
        return [*super().formula_trees, *(derivative.tree for derivative in self.derivatives.values())]

    @cached_property
    def traced_program(self) -> Program:
        if type(self) is not Equations:
            return super().traced_program
        return Program(repr(self.options.equations).encode(), (len(self.states),), inline=True)

    def _defined(self) -> Mapping[str, str | float]:
        return dict(self.options.define)

    def _names(self) -> dict[str, Sequence[str]]:
        return {**super()._names(), "defined term": list(self.options.define)}
