"""Naming the equation or sensor that gives NaN or overflows, with the values at which it does."""

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics import kernels
from echolens.dynamics.compiling import Static, chunk_for, in_chunks
from echolens.dynamics.equations import Equations
from echolens.interfaces.system import PhysicsResidual

MOST_VALUES_SHOWN = 40
FIX = "Change the guess, give a hidden state an `initial` value, or guard the term, as in sqrt(max(x, 0))."


def first_fault(
    system: PhysicsResidual, sensors: tuple[str, ...] | None, states: Floats, values: Floats, moments: Floats
) -> str | None:
    """A message about the first row at which one of the `sensors`, or else an equation, or its slope is not finite."""
    static, (count, size) = Static.of(system), states.shape
    free = tuple(column for column, name in enumerate(system.defaults) if name in system.unknowns)
    chunk, names = chunk_for(count, size), sensors or system.states
    if sensors:
        compiled = static.compiled(kernels.read, chunk, sensors, free)
    else:
        compiled = static.compiled(kernels.residuals, chunk, free)
    finite = np.isfinite(in_chunks(compiled, chunk, (len(names), size + len(free) + 1), states, values, moments))
    if finite.all():
        return None
    row, column = np.argwhere(~finite.all(axis=2))[0]
    fault = "has no finite slope" if finite[row, column, -1] else "gives NaN or overflows"
    where = described(system, states[row], values if values.ndim == 1 else values[row], moments[row])
    return f"{formula_of(system, names[column], sensor=bool(sensors))} {fault} at {where}. {FIX}"


def formula_of(system: PhysicsResidual, name: str, sensor: bool = False) -> str:
    """The subject of a sentence about an equation or a sensor."""
    if sensor:
        return f"The sensor {name}" + (f", {system.sensors[name].text}," if name in system.sensors else "")
    return f"The equation for {name}" + (f", {system.derivatives[name].text}," if isinstance(system, Equations) else "")


def described(system: PhysicsResidual, state: Floats, values: Floats, moment: Floats) -> str:
    """Every name with its value."""
    names = ["t", *system.defaults, *system.forcing_names, *system.states]
    pairs = zip(names, [moment[0], *values, *moment[1:], *state], strict=True)
    return ", ".join([f"{name} = {value:.6g}" for name, value in pairs][:MOST_VALUES_SHOWN])
