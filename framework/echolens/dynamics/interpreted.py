"""Φ and h of formulas by NumPy, for work that tries many sets of equations and cannot wait to compile each.

Slopes are finite differences. The copies that they need go through the formulas together, as one array.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.equations import Equations
from echolens.dynamics.flow import Flow, Readings
from echolens.dynamics.kernels import Free
from echolens.dynamics.pieces import Pieces
from echolens.formulas.expressions import evaluate
from echolens.formulas.syntax import Node

Scope: TypeAlias = Mapping[str, Any]

NUDGE = 1e-7  # of a value: about where truncation and rounding balance
CACHED = 12_000  # numbers in one operand, so that all those of a formula stay in the processor's cache
STAGES: dict[str, list[tuple[float, float]]] = {
    "euler": [(0, 1.0)],
    "rk4": [(0, 1 / 6), (1 / 2, 1 / 3), (1 / 2, 1 / 3), (1, 1 / 6)],
}  # nodes and weights


class InterpretedFlow(Flow):
    """Explicit steps are interpreted. An implicit one is compiled, as usual."""

    system: Equations

    def _through(self, pieces: Pieces, states: Floats, values: Floats, free: Free) -> Floats:
        if self.scheme.method not in STAGES:
            return super()._through(pieces, states, values, free)

        def change(links: slice, start: Floats, constants: Scope) -> Floats:
            moved = np.zeros(start.shape)
            for among, table in (pieces if len(states) == start.shape[2] else pieces[links]).rounds:
                own = {name: value[..., among] if value.shape[-1] > 1 else value for name, value in constants.items()}
                moved[..., among] = self._across(table.T, start[..., among], moved[..., among], own)
            return moved

        # The change is differenced, and not the state, which keeps the digits of a short link's slopes.
        found = _with_slopes(change, self.system, states, values, free)
        if free is None:
            return states + found
        found[..., : states.shape[1]] += np.eye(states.shape[1])
        found[..., -1] += states
        return found

    def _across(self, piece: Floats, start: Floats, moved: Floats, constants: Scope) -> Floats:
        """How far the states are from `start` after one more piece."""
        system, substeps, width = self.system, self.scheme.substeps, len(self.system.forcing_names)
        (t, length, margin), (early, middle, late) = (
            piece[:3],
            piece[3 : 3 + 3 * width].reshape(3, width, piece.shape[1]),
        )
        if system.state_events:
            kept, added = piece[3 + 3 * width :].reshape(2, len(start), 1, -1)
            moved = kept * moved + (kept - 1) * start + added
        trees, h = [formula.tree for formula in system.derivatives.values()], length / substeps
        for substep in range(substeps):
            here, slope = start + moved, np.zeros(())
            for node, weight in STAGES[self.scheme.method]:
                s = (substep + node) / substeps
                forcing = (1 - s) * (1 - 2 * s) * early + 4 * s * (1 - s) * middle + s * (2 * s - 1) * late
                y, now = (
                    here + node * h * slope if node else here,
                    t + length * np.minimum(np.maximum(s, margin), 1 - margin),
                )
                slope = _values(system, trees, now, y, forcing, constants)
                moved = moved + weight * h * slope
        return moved


class InterpretedReadings(Readings):
    system: Equations

    def _read(self, states: Floats, values: Floats, free: Free) -> Floats:
        system, moments = self.system, self._at(values).T
        trees = [system.sensors[name].tree if name in system.sensors else Node("name", name) for name in self.sensors]

        def read(rows: slice, y: Floats, constants: Scope) -> Floats:
            return _values(system, trees, moments[0, rows], y, moments[1:, rows], constants)

        return _with_slopes(read, system, states, values, free)


def _values(
    system: Equations, trees: Sequence[Node], t: Floats, y: Floats, forcing: Floats, constants: Scope
) -> Floats:
    scope = {"t": t, **constants, **dict(zip([*system.states, *system.forcing_names], [*y, *forcing], strict=True))}
    for name, term in system.vocabulary.terms.items():
        scope[name] = evaluate(term.tree, scope, _NUMPY)
    found = np.empty((len(trees), *y.shape[1:]))
    for row, tree in zip(found, trees, strict=True):
        row[:] = evaluate(tree, scope, _NUMPY)
    return found


@np.errstate(all="ignore")
def _with_slopes(
    function: Callable[[slice, Floats, Scope], Floats], system: Equations, states: Floats, values: Floats, free: Free
) -> Floats:
    """`function` of some rows, whose states come by state, copy and row. With `free`, the columns of its `Tangent`."""
    (count, size), values = states.shape, np.atleast_2d(values)
    sizes = np.append(np.sqrt(np.mean(states**2, axis=0)), np.abs(values[0, list(free or ())]))
    steps = NUDGE * np.where(sizes > 0, sizes, 1)[: 0 if free is None else None]
    nudges = np.eye(len(sizes), len(steps) + 1)[..., None] * np.append(steps, 0)[:, None]  # the last copy has none
    parts, chunk = [], -(-count // -(-count * (len(steps) + 1) // CACHED))
    for first in range(0, count, chunk):
        rows = slice(first, first + chunk)
        constants = list((values[rows] if len(values) > 1 else values).T)
        for column, nudge in zip(free or (), nudges[size:], strict=True):
            constants[column] = constants[column] + nudge
        y = np.ascontiguousarray(states[rows].T)[:, None] + nudges[:size]
        parts.append(function(rows, y, dict(zip(system.defaults, constants, strict=True))))
    found = np.concatenate(parts, axis=2)
    found[:, :-1] = (found[:, :-1] - found[:, -1:]) / steps[:, None]
    return found[:, 0].T if free is None else found.transpose(2, 0, 1)


class _Numpy:
    """NumPy, with whole powers as products: its own take twenty times as long."""

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    def power(self, base: Any, exponent: Any) -> Any:
        if isinstance(exponent, int) and exponent > 1:
            return base * (base if exponent == 2 else self.power(base, exponent - 1))
        return np.power(base, exponent)


_NUMPY: Any = _Numpy()
