"""A solution to rounding, by diffrax's adaptive solvers, with inputs that are formulas."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.equations import Equations
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.kernels import unpacked
from echolens.dynamics.pieces import MARGIN, Links
from echolens.dynamics.schedule import ROUNDING, Schedule
from echolens.formulas.expressions import Expression
from echolens.interfaces.drive import Drive
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64

Solver = Literal["tsit5", "kvaerno5"]

TOLERANCE = 1e-10  # relative: far below any noise worth simulating
# For an implicit stage's slopes, which cancel near a balance, and for their rounding as a share of the states.
STAGE_TOLERANCE, STAGE_FLOOR = 1e-5, 1e-14
SHORTEST_STEP = 1e-13  # of a piece. It is taken whatever its error, which gets a state at rest across a jump
PIECES_A_CALL = 1024
MOST_STEPS = 200 * PIECES_A_CALL  # past this an explicit solver has met stiffness, and an implicit one chatter
LINKS_AT_ONCE = 2**16


class Path(NamedTuple):
    states: Floats
    """A row for each time, NaN from where the solver stopped."""
    exhausted: bool = False
    """Whether it stopped for the number of its steps, with every state finite."""


@float64
def solve_adaptively(
    system: PhysicsResidual,
    solver: Solver,
    drive: Drive,
    formulas: Mapping[str, Expression],
    start: Floats,
    values: Floats,
) -> Path:
    """The states at the times of `drive`, whose inputs follow `formulas`."""
    texts = tuple(formulas[name].text if name in formulas else "0" for name in system.inputs)
    compiled = Static.of(system).compiled(_solve, PIECES_A_CALL, solver, texts)
    lags = system.constant_values(
        {label: lag for label, (_, lag) in system.vocabulary.delays.items()}, values, drive.conditions
    )
    t, delays = drive.t, np.array(list(lags.values()), float)
    edges = _edges(t, texts, delays)
    links = _links(system, replace(drive, inputs={}), edges)
    states = np.full((len(edges), len(start)), np.nan)
    states[0], exhausted = start, False
    for first in range(0, len(edges) - 1, LINKS_AT_ONCE):
        pieces = links[first : first + LINKS_AT_ONCE].cut(values)
        count, y = len(pieces.table), states[first]
        table = np.pad(pieces.table, [(0, -count % PIECES_A_CALL), (0, 0)])
        path = np.full((len(table), len(start)), np.nan)
        for row in range(0, count, PIECES_A_CALL):
            rows = slice(row, row + PIECES_A_CALL)
            path[rows], exhausted = compiled(y, values, t[0], delays, table[rows])
            if not np.isfinite(y := path[:count][rows][-1]).all():
                break
        states[first + 1 : first + len(pieces.first)] = path[pieces.first[1:] - 1]
        if not np.isfinite(y).all():
            break
    return Path(states[np.searchsorted(edges, t)], bool(exhausted))


def _links(system: PhysicsResidual, drive: Drive, t: Floats) -> Links:
    return Links(system, Scheme("rk4"), Schedule([drive]), np.zeros(len(t) - 1, np.intp), t[:-1], t[1:])


def _edges(t: Floats, formulas: tuple[str, ...], delays: Floats) -> Floats:
    """`t`, and the times at which an input switches, at once or after one of the `delays`."""
    if not formulas:
        return t
    integrals = Equations(equations={f"u{column}": text for column, text in enumerate(formulas)})
    switches = _links(integrals, Drive(t), t).cut(np.zeros(0)).table[:, 0] if integrals.time_switches else t[:1]
    edges = np.add.outer(np.append(0, delays), switches)
    return np.union1d(t, edges[(t[0] < edges) & (edges < t[-1])])


def _solve(
    static: Static,
    solver: Solver,
    texts: tuple[str, ...],
    y: Array,
    values: Array,
    opening: Array,
    delays: Array,
    table: Array,
) -> tuple[Array, Array]:
    import diffrax

    solve = inspect.unwrap(diffrax.diffeqsolve)  # its own cache would keep every system that it has seen
    system: Any = static.system
    formulas = {name: Expression(text, [], ()) for name, text in zip(system.inputs, texts, strict=True)}
    delayed = [formulas[name] for name, _ in system.vocabulary.delays.values()]

    def through(carry: tuple[Array, ...], row: Array) -> tuple[tuple[Array, ...], Array]:
        y, steps, spent, exhausted = carry
        start, length, margin, forcing, y = unpacked(system, row, y)
        inset = jnp.minimum(jnp.maximum(margin, MARGIN) * length + 2 * ROUNDING * jnp.abs(start), length / 2)

        def slope(s: Any, y: Array, _: None) -> Array:
            t = start + jnp.clip(s * length, inset, length - inset)
            inputs = [formula({"t": t}) for formula in formulas.values()]
            inputs += [
                formula({"t": jnp.maximum(t - delay, opening)}) for formula, delay in zip(delayed, delays, strict=True)
            ]
            u, params = system.arguments(jnp.array([*inputs, *forcing[0, len(inputs) :]]), values)
            return length * jnp.asarray(system.rhs(t, y, u, params), float)

        floor: Any = STAGE_FLOOR * jnp.abs(y).max() + TOLERANCE**2
        solution = solve(
            diffrax.ODETerm(slope),
            diffrax.Tsit5()
            if solver == "tsit5"
            else diffrax.Kvaerno5(root_finder=diffrax.VeryChord(STAGE_TOLERANCE, floor)),
            t0=0.0,
            t1=jnp.where((length != 0) & jnp.isfinite(y).all(), 1.0, 0.0),
            dt0=1 / jnp.maximum(steps - 0.5, 1),
            y0=y,
            stepsize_controller=diffrax.PIDController(rtol=TOLERANCE, atol=TOLERANCE**2, dtmin=SHORTEST_STEP),
            event=diffrax.Event(lambda t, y, args, **_: ~jnp.isfinite(y).all()),
            max_steps=MOST_STEPS,
            adjoint=diffrax.ForwardMode(),
            throw=False,
        )
        end, spent = solution.ys[0], spent + solution.stats["num_steps"]
        exhausted |= (spent >= MOST_STEPS) & jnp.isfinite(end).all()
        end = jnp.where((solution.result == diffrax.RESULTS.successful) & ~exhausted, end, jnp.nan)
        return (end, solution.stats["num_accepted_steps"].astype(float), spent, exhausted), end

    first: tuple[Array, ...] = y, jnp.ones(()), jnp.zeros(()), jnp.zeros((), bool)
    (*_, exhausted), path = lax.scan(through, first, table)
    return path, exhausted
