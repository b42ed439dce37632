"""A system: the equations that a recording obeys."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from hashlib import sha256
from typing import Annotated, Any, Literal, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from pydantic import Field, field_validator

from echolens import limits, options
from echolens.arrays import Floats
from echolens.errors import InputError, unknown
from echolens.formulas.events import Event, EventOptions
from echolens.formulas.expressions import FUNCTIONS, check_name
from echolens.formulas.remarks import beyond_tables, idle_events
from echolens.formulas.switches import Switch, find_switches
from echolens.formulas.syntax import Node
from echolens.formulas.tables import LookupTable, TableOptions
from echolens.formulas.unknowns import Bounds, Guess, Unknown, numbers
from echolens.formulas.vocabulary import Vocabulary
from echolens.interfaces.drive import Drive
from echolens.programs import Program, traced

Level: TypeAlias = Annotated[float, Field(ge=0)] | Literal["auto"]
Conditions: TypeAlias = Mapping[str, float | Floats]
Parameters: TypeAlias = Mapping[str, Array]
Vector: TypeAlias = Array | Sequence[ArrayLike]

MATRICES_A_SAMPLE = 8  # that a solve keeps: the slopes, and the covariances and gains of two filters


class PhysicsResidual(ABC):
    """Equations F(t, y, dy/dt, u, parameters) = 0, eq. 1 of Doan et al. Write them with `jax.numpy`.

    `y`, `dydt` and `u` are vectors in the order of `states` and `inputs`. Any of the attributes below may
    be a property that depends on `self.options`. `params` holds the parameters and the run's conditions.
    """

    states: Sequence[str]
    inputs: Sequence[str] = ()
    optional_inputs: Sequence[str] = ()
    """Those of `inputs` that are zero unless the recording has them."""
    defaults: Mapping[str, float] = {}
    """Every parameter, with its usual value."""
    start: Mapping[str, float] = {}
    """Where a simulation starts unless told otherwise. A reconstruction never looks at it."""
    switches: Sequence[str] = ()
    """Formulas in `t`, parameters and conditions that change sign where the equations jump, such as `t - onset`."""

    class Options(options.Options):
        parameters: dict[str, float | Unknown] = {}
        """A number is known. A mapping with `guess`, or with `min` and `max`, is estimated."""
        initial: dict[str, float | str | Guess] = {}
        """A state's known value at the start: a number, or a formula of parameters and conditions. A `guess` helps
        with a hidden one far from zero."""
        start_time: float | None = None
        """The time at which `initial` holds. By default it is that of each run's first sample."""
        sensors: dict[str, str] = {}
        """Measurable functions of the state, by name."""
        conditions: list[str] = []
        """Names of values that are constant within a run. An experiment file takes them from `data.conditions`."""
        tables: dict[str, TableOptions] = {}
        """Functions given by points, which formulas call by name."""
        events: list[EventOptions] = []
        """Doses and resets."""
        bounds: dict[str, Bounds] = {}
        """The range of each state that has one."""
        model_error: Level | dict[str, Level] = "auto"
        """Process noise per √time, for all states or by name. 0 makes an equation exact, and `auto` estimates it."""
        derived: dict[str, str | float] = {}
        """Formulas of parameters and conditions to report, with their intervals."""

        @field_validator("model_error", mode="before")
        @classmethod
        def _levels(cls, given: Any) -> Any:
            for name, level in given.items() if isinstance(given, dict) else [(None, given)]:
                if level != "auto" and not (isinstance(level, int | float) and level >= 0):
                    raise InputError(f"Give a level of 0 or more, or auto, not {level!r}.", (name,) if name else ())
            return given

    def __init__(self, options: Options | None = None, /, **settings: Any) -> None:
        self.options: Any = self.Options.parse(settings) if options is None else options
        self._check_names()
        given = self.options
        declared = [name for role, names in self._names().items() if role not in ("sensor", "table") for name in names]
        tables = {name: LookupTable.of(name, table) for name, table in given.tables.items()}
        constants = [*self.defaults, *given.conditions]
        self.vocabulary = words = Vocabulary(declared, constants, self.inputs, tables, self._defined())
        self.sensors = {name: words.formula(text, ("sensors", name)) for name, text in given.sensors.items()}
        self.state_events = [Event.of(number, event, self.states, words) for number, event in enumerate(given.events)]
        self._derived = {name: words.constant(text, ("derived", name)) for name, text in given.derived.items()}
        known = {name: value for name, value in given.initial.items() if not isinstance(value, Guess)}
        self._initial = {name: words.constant(value, ("initial", name)) for name, value in known.items()}
        self._switches = [words.formula(text, ("switches", number)) for number, text in enumerate(self.switches)]
        self._check_values()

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
    def initial_guesses(self) -> dict[str, float]:
        """The states whose start is guessed."""
        return {name: given.guess for name, given in self.options.initial.items() if isinstance(given, Guess)}

    def initial_states(self, values: Floats, conditions: Conditions) -> Floats:
        """The known start, NaN for the other states. `values` has every parameter along its last axis."""
        known = self.constant_values(
            {name: formula.tree for name, formula in self._initial.items()}, values, conditions
        )
        states = np.full((*_leading(values, conditions), len(self.states)), np.nan)
        for name, value in known.items():
            states[..., self.states.index(name)] = value
        return states

    def derived_values(self, values: Floats, conditions: Conditions) -> dict[str, Floats]:
        """Each `derived` quantity."""
        return self.constant_values({name: formula.tree for name, formula in self._derived.items()}, values, conditions)

    def constant_values(self, trees: Mapping[str, Node], values: Floats, conditions: Conditions) -> dict[str, Floats]:
        """Formulas of parameters and conditions, by NumPy, over the leading axes of `values`."""
        self.check_conditions(conditions, self.vocabulary.sources(*trees.values()))
        scope, zero = {**conditions, **self._by_name(values)}, np.zeros(_leading(values, conditions))
        return {name: zero + self.vocabulary.value(tree, scope) for name, tree in trees.items()}

    def _by_name(self, values: Floats) -> dict[str, Floats]:
        """The last axis of `values`, by the parameters' names."""
        return {name: np.asarray(values, float)[..., column] for column, name in enumerate(self.defaults)}

    @property
    def state_bounds(self) -> Floats:
        """The least and the greatest value of each state, as two rows."""
        return np.array([self.options.bounds.get(name, Bounds()).bounds for name in self.states]).T

    @property
    def written_bounds(self) -> dict[str, list[float]]:
        """Those of the states that have any, for JSON, which has no infinity."""
        return {name: np.nan_to_num(bounds.bounds).tolist() for name, bounds in self.options.bounds.items()}

    @property
    def process_noise(self) -> Floats:
        """Each state's `model_error`, NaN where it is to be estimated."""
        given = self.options.model_error
        levels = [given.get(name, "auto") if isinstance(given, dict) else given for name in self.states]
        return np.array([np.nan if level == "auto" else level for level in levels], float)

    @property
    def formula_trees(self) -> list[Node]:
        """What is known as text about the equations."""
        return [Node("call", "sign", (formula.tree,)) for formula in self._switches]

    @cached_property
    def time_switches(self) -> list[Switch]:
        """Where the equations jump or bend in time."""
        return find_switches(self.formula_trees, self.vocabulary)

    @cached_property
    def timing(self) -> frozenset[str]:
        """The parameters that move a switch, an event or a delay."""
        times = [time.tree for event in self.state_events for time in event.times]
        lags = [delay.lag for delay in self.vocabulary.delays.values()]
        moving = self.vocabulary.sources(*times, *lags, *(switch.argument for switch in self.time_switches))
        return moving.intersection(self.defaults)

    @property
    def forcing_names(self) -> list[str]:
        """What acts from outside: the inputs, then those at earlier times, then the conditions."""
        return [*self.inputs, *self.vocabulary.delays, *self.options.conditions]

    def arguments(self, forcing: Array, values: Array) -> tuple[Array, Parameters]:
        """`u` and `params`, from vectors in the order of `forcing_names` and `defaults`."""
        count = len(self.inputs)
        outside = {name: forcing[column] for column, name in enumerate(self.forcing_names) if column >= count}
        return forcing[:count], dict(zip(self.defaults, values, strict=True)) | outside

    def remarks(self, drive: Drive, t: Floats, states: Floats, values: Floats) -> list[str]:
        """Warnings about one run that passes through `states` at the times `t`."""
        scope = {"t": t, **drive.conditions, **self._by_name(values), **dict(zip(self.states, states.T, strict=True))}
        scope |= {name: drive.bridged(name, t) for name in self.inputs}
        for label, (name, lag) in self.vocabulary.delays.items():
            scope[label] = drive.bridged(name, t - self.vocabulary.value(lag, scope))
        start = t[0] if self.options.start_time is None else self.options.start_time
        trees = [*self.formula_trees, *(sensor.tree for sensor in self.sensors.values())]
        found = [
            *beyond_tables(trees, self.vocabulary, scope),
            *idle_events(self.state_events, self.vocabulary, scope, start, t[-1]),
        ]
        if self.traced_program.rounded:
            found.append(
                f"{type(self).__name__} reads a constant in single precision, which is good to seven digits. "
                "Outside its methods, make arrays with numpy and not jax.numpy."
            )
        return list(dict.fromkeys(found))

    @cached_property
    def structure(self) -> str:
        """Equal for systems that compute the same, and so can share compiled code. `check_equations` renews it."""
        formulas = [
            {name: term.text for name, term in terms.items()} for terms in (self.vocabulary.terms, self.sensors)
        ]
        tables = {name: table.knots.tolist() for name, table in self.vocabulary.tables.items()}
        names = self.states, list(self.defaults), self.inputs, self.forcing_names
        text = repr([names, formulas, tables, bool(self.state_events), isinstance(self, OdeSystem)])
        return sha256(text.encode() + self.traced_program.key).hexdigest()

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

    def check_conditions(self, given: Collection[str], among: Collection[str] | None = None) -> None:
        """Raise an `InputError` unless each of the system's conditions, or of those `among` some names, is `given`."""
        for name in self.options.conditions:
            if name not in given and (among is None or name in among):
                raise InputError(f"The system needs the condition {name!r}. Add it to `conditions`.", ("conditions",))

    def check_equations(self) -> None:
        """Raise an `InputError` unless the equations can be compiled and give a value for each state."""
        for name in "traced_program", "structure":  # the code may read a global that has changed since
            vars(self).pop(name, None)
        _ = self.structure

    def check_size(self, samples: int, sensors: int) -> None:
        """Raise an `InputError` if a solve for the states at so many samples would not fit in memory."""
        size = len(self.states)
        needed = 8 * samples * MATRICES_A_SAMPLE * (max(size, sensors) + 1) * (size + len(self.unknowns) + 2)
        if needed > limits.SOLVE_BYTES:
            raise InputError(
                f"{samples:,} samples of {size} states need about {needed / 1024**3:.0f} GB, and the limit is "
                f"{limits.SOLVE_BYTES // 1024**3} GB. Take part of the record with `window`."
            )

    def check_integrator(self, integrator: str) -> None:
        """Raise an `InputError` unless `integrator` can solve this system."""
        if integrator not in ("auto", "radau") and not isinstance(self, OdeSystem):
            message = f"{integrator} needs explicit derivatives and this system is a residual. Use auto."
            raise InputError(message, ("integrator",))

    def observe(self, names: Sequence[str], t: Array, y: Array, u: Array, params: Parameters) -> Array:
        """The value of each named state or sensor."""
        scope = self._scope(t, y, u, params)
        return jnp.array([self.sensors[name](scope) if name in self.sensors else scope[name] for name in names])

    @cached_property
    def traced_program(self) -> Program:
        """The operations and constants of the equations."""

        def equations(t: Array, y: Array, dydt: Array, forcing: Array, values: Array) -> Array:
            return self._equations(t, y, dydt, *self.arguments(forcing, values))

        size, kind = len(self.states), type(self).__name__
        try:
            program = traced(equations, (), (size,), (size,), (len(self.forcing_names),), (len(self.defaults),))
        except Exception as error:
            cause = f"{type(error).__name__}: {next(iter(str(error).splitlines()), '')}"
            fix = "Use jax.numpy's functions, jnp.where in place of `if`, and only the parameters in `defaults`."
            raise InputError(f"The equations of {kind} failed with {cause.rstrip('.')}. {fix}") from error
        if program.shape != (size,):
            raise InputError(f"{kind} has {size} states and returns shape {program.shape}. Return one value for each.")
        return program

    def _equations(self, t: Array, y: Array, dydt: Array, u: Array, params: Parameters) -> Array:
        return jnp.asarray(self.residual(t, y, dydt, u, params))

    def _defined(self) -> Mapping[str, str | float]:
        return {}

    def _scope(self, t: Array, y: Array, u: Array, params: Parameters) -> dict[str, Array]:
        states, inputs = zip(self.states, y, strict=True), zip(self.inputs, u, strict=True)
        scope = {"t": t, **params, **dict(states), **dict(inputs)}
        for name, term in self.vocabulary.terms.items():
            scope[name] = term(scope)
        return scope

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
        for name in self.options.tables.keys() & FUNCTIONS.keys():
            raise InputError(f"{name!r} is a function. Give this table another name.", ("tables", name))
        for name in self.options.derived:
            check_name(name, "derived quantity")
            if roles.get(name, "defined term") != "defined term":
                raise InputError(f"{name!r} is already a {roles[name]}. Rename one of them.", ("derived", name))
        for key in "parameters", "initial", "bounds", "model_error":
            what, valid = ("parameter", self.defaults) if key == "parameters" else ("state", self.states)
            given = getattr(self.options, key)
            for name in given if isinstance(given, dict) else ():
                if name not in valid:
                    raise InputError(unknown(what, name, valid), (key, name))

    def _check_values(self) -> None:
        fixed = {name: formula for name, formula in self._initial.items() if not formula.names}
        starts = {name: float(self.vocabulary.value(formula.tree, {})) for name, formula in fixed.items()}
        for name, start in (starts | self.initial_guesses).items():
            low, high = self.options.bounds[name].bounds if name in self.options.bounds else (-np.inf, np.inf)
            if not (low <= start <= high and np.isfinite(start)):
                message = (
                    f"initial.{name}: {start:g} is outside the state's bounds [{low:g}, {high:g}]. Move it inside."
                )
                raise InputError(message, ("initial", name))
        for formula in self._switches:
            if self.vocabulary.sources(formula.tree) - self.vocabulary.constants != {"t"}:
                formula.refuse("A switch is a formula in t, parameters and conditions, such as t - onset.")

    def _names(self) -> dict[str, Sequence[str]]:
        return {
            "state": self.states,
            "parameter": list(self.defaults),
            "measured input": self.inputs,
            "condition": self.options.conditions,
            "table": list(self.options.tables),
            "sensor": list(self.options.sensors),
        }

    def __repr__(self) -> str:
        return f"{type(self).__name__}(states={list(self.states)}, parameters={self.values})"


class OdeSystem(PhysicsResidual):
    """Equations in the explicit form dy/dt = f(t, y, u, parameters)."""

    @abstractmethod
    def rhs(self, t: Array, y: Array, u: Array, params: Parameters) -> Vector:
        """The derivative of each state."""

    def residual(self, t: Array, y: Array, dydt: Array, u: Array, params: Parameters) -> Vector:
        return dydt - jnp.asarray(self.rhs(t, y, u, params))

    def _equations(self, t: Array, y: Array, dydt: Array, u: Array, params: Parameters) -> Array:
        return jnp.asarray(self.rhs(t, y, u, params))


def _leading(values: Floats, conditions: Conditions) -> tuple[int, ...]:
    return np.broadcast_shapes(np.shape(values)[:-1], *map(np.shape, conditions.values()))
