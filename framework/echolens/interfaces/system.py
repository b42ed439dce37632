"""A system: the equations that a recording obeys."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from echolens import limits, options
from echolens.dynamics.expressions import Expression, check_name
from echolens.dynamics.unknowns import Guess, Unknown, numbers
from echolens.errors import InputError, unknown

Parameters: TypeAlias = Mapping[str, Array]
Vector: TypeAlias = Array | Sequence[ArrayLike]


class PhysicsResidual(ABC):
    """Equations F(t, y, dy/dt, u, parameters) = 0, eq. 1 of Doan et al. Write them with `jax.numpy`.

    `y`, `dydt` and `u` are vectors in the order of `states` and `inputs`. Any of the attributes below may
    be a property that depends on `self.options`.
    """

    states: Sequence[str]
    inputs: Sequence[str] = ()
    optional_inputs: Sequence[str] = ()
    """Those of `inputs` that are zero unless the recording has them."""
    defaults: Mapping[str, float] = {}
    """Every parameter, with its usual value."""
    start: Mapping[str, float] = {}
    """Where a simulation starts unless told otherwise. A reconstruction never looks at it."""

    class Options(options.Options):
        parameters: dict[str, float | Unknown] = {}
        """A number is known. A mapping with `guess`, and optionally `min` and `max`, is estimated."""
        initial: dict[str, float | Guess] = {}
        """A number is a state's known value at the first sample. A `guess` helps with a hidden one far from zero."""
        sensors: dict[str, str] = {}
        """Measurable functions of the state, by name."""

    def __init__(self, options: Options | None = None, /, **settings: Any) -> None:
        self.options: Any = self.Options.parse(settings) if options is None else options
        self._check_names()
        declared = self._declared()
        self.sensors = {
            name: Expression(text, declared, ("sensors", name)) for name, text in self.options.sensors.items()
        }

    @abstractmethod
    def residual(self, t: Array, y: Array, dydt: Array, u: Array, params: Parameters) -> Vector:
        """One value an equation, as many as there are states, all zero on a solution."""

    @property
    def unknowns(self) -> dict[str, Unknown]:
        """The parameters to estimate."""
        return {name: given for name, given in self.options.parameters.items() if isinstance(given, Unknown)}

    @property
    def values(self) -> dict[str, float]:
        """Every parameter's known value or guess."""
        return {**self.defaults, **numbers(self.options.parameters)}

    @property
    def structure(self) -> tuple[type, str, tuple[str, ...], str]:
        """Equal for systems that differ only in their parameters' values, and so can share compiled code."""
        settings = self.options.model_dump_json(exclude={"parameters", "initial"})
        with np.printoptions(threshold=sys.maxsize, floatmode="unique"):  # a subclass may keep a matrix
            attributes = repr(
                {name: value for name, value in vars(self).items() if name not in ("options", "defaults")}
            )
        return type(self), settings, tuple(self.defaults), attributes

    def check_signals(self, measured: Sequence[str], inputs: Sequence[str]) -> None:
        """Raise an `InputError` unless a recording with these names belongs to this system."""
        for name in measured:
            if name not in self.states and name not in self.sensors:
                message = unknown("state or sensor", name, [*self.states, *self.sensors])
                raise InputError(message, ("measured", name))
        for name in inputs:
            if name not in self.inputs:
                raise InputError(unknown("input", name, self.inputs), ("inputs", name))
        for name in self.inputs:
            if name not in inputs and name not in self.optional_inputs:
                raise InputError(f"The system needs the input {name!r}. Add it to `inputs`.", ("inputs",))

    def check_equations(self) -> None:
        """Raise an `InputError` unless the equations can be compiled and give a value for each state."""
        y, u, kind = np.ones(len(self.states)), np.ones(len(self.inputs)), type(self).__name__
        try:
            shape = jax.eval_shape(self._equations, 0.0, y, u, self.values).shape
        except Exception as error:
            cause = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
            fix = "Use jax.numpy's functions, jnp.where in place of `if`, and only the parameters in `defaults`."
            raise InputError(f"The equations of {kind} failed with {cause.rstrip('.')}. {fix}") from error
        if shape != y.shape:
            raise InputError(f"{kind} has {len(y)} states and returns shape {shape}. Return one value for each.")

    def check_integrator(self, integrator: str) -> None:
        """Raise an `InputError` unless `integrator` can solve this system."""
        if integrator not in ("auto", "radau") and not isinstance(self, OdeSystem):
            message = f"{integrator} needs explicit derivatives and this system is a residual. Use auto."
            raise InputError(message, ("integrator",))

    def observe(self, names: Sequence[str], t: Array, y: Array, u: Array, params: Parameters) -> Array:
        """The value of each named state or sensor."""
        scope = self._scope(t, y, u, params)
        return jnp.array([self.sensors[name](scope) if name in self.sensors else scope[name] for name in names])

    def _equations(self, t: Array, y: Array, u: Array, params: Parameters) -> Array:
        return jnp.asarray(self.residual(t, y, y, u, params))

    def _scope(self, t: Array, y: Array, u: Array, params: Parameters) -> dict[str, Array]:
        states, inputs = zip(self.states, y, strict=True), zip(self.inputs, u, strict=True)
        return {"t": t, **params, **dict(states), **dict(inputs)}

    def _check_names(self) -> None:
        if not 0 < len(self.states) <= limits.STATES:
            raise InputError(f"A system has 1 to {limits.STATES} states, not {len(self.states)}.")
        roles: dict[str, str] = {}
        for role, names in self._names().items():
            for name in names:
                check_name(name, role)
                if name in roles:
                    raise InputError(f"{name!r} is both a {roles[name]} and a {role}. Rename one of them.")
                roles[name] = role
        for key, what, valid in [("parameters", "parameter", self.defaults), ("initial", "state", self.states)]:
            for name in getattr(self.options, key):
                if name not in valid:
                    raise InputError(unknown(what, name, valid), (key, name))

    def _names(self) -> dict[str, Sequence[str]]:
        return {
            "state": self.states,
            "parameter": list(self.defaults),
            "measured input": self.inputs,
            "sensor": list(self.options.sensors),
        }

    def _declared(self) -> list[str]:
        """The names that a formula may use."""
        return [name for role, names in self._names().items() if role != "sensor" for name in names]

    def __repr__(self) -> str:
        return f"{type(self).__name__}(states={list(self.states)}, parameters={self.values})"


class OdeSystem(PhysicsResidual):
    """Equations in the explicit form dy/dt = f(t, y, u, parameters)."""

    @abstractmethod
    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        """The derivative of each state."""

    def residual(self, t: Array, y: Array, dydt: Array, u: Array, params: Parameters) -> Vector:
        return dydt - self._equations(t, y, u, params)

    def _equations(self, t: Array, y: Array, u: Array, params: Parameters) -> Array:
        return jnp.asarray(self.rhs(t, y, u, params))
