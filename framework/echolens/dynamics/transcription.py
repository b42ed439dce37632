"""A system written in Python, as formulas: JAX traces its operations, and here they are applied to text."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal
from numpy.typing import NDArray

from echolens.dynamics.equations import Equations
from echolens.errors import InputError
from echolens.formulas.expressions import FUNCTIONS
from echolens.interfaces.system import OdeSystem, PhysicsResidual

SUM, PRODUCT, POWER, ATOM = range(4)  # how tightly a formula binds
OPERATORS = {"add": ("+", SUM), "sub": ("-", SUM), "mul": ("*", PRODUCT), "div": ("/", PRODUCT), "pow": ("**", POWER)}
REARRANGING = {"broadcast_in_dim", "concatenate", "copy", "reshape", "rev", "slice", "split", "squeeze", "transpose"}
REARRANGING |= {"stack", "unstack"}
FIX = "Write the system under `equations`."


class Phrase(NamedTuple):
    text: str
    binding: int = ATOM

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


ZERO = Phrase("0")


def as_equations(system: PhysicsResidual, recorded: Collection[str]) -> Equations:
    """The same system. An optional input that is not among the `recorded` ones becomes zero."""
    if isinstance(system, Equations):
        return system
    if not isinstance(system, OdeSystem):
        raise InputError(f"{type(system).__name__} is a residual, and has no derivatives to write out. {FIX}")
    absent = set(system.optional_inputs) - set(recorded)
    names = [system.states, ["0" if name in absent else name for name in system.forcing_names], list(system.defaults)]
    traced = jax.make_jaxpr(lambda t, y, *rest: jnp.asarray(system.rhs(t, y, *system.arguments(*rest))))(
        0.0, *(np.zeros(len(each)) for each in names)
    )
    [rates] = _interpreted(traced, [_each(Phrase, np.array(each, object)) for each in ["t", *names]])
    settings = system.options.model_dump(include=set(PhysicsResidual.Options.model_fields), exclude_defaults=True)
    return Equations(
        **settings | {"parameters": {**system.defaults, **settings.get("parameters", {})}},
        equations={state: rate.text for state, rate in zip(system.states, rates, strict=True)},
        inputs=[name for name in system.inputs if name not in absent],
    )


def _interpreted(closed: Any, arguments: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    program = closed.jaxpr
    known = dict(zip([*program.constvars, *program.invars], [*map(_numbers, closed.consts), *arguments], strict=True))

    def read(variables: Sequence[Any]) -> list[NDArray[Any]]:
        return [_numbers(each.val) if isinstance(each, Literal) else known[each] for each in variables]

    for operation in program.eqns:
        known.update(zip(operation.outvars, _applied(operation, read(operation.invars)), strict=True))
    return read(program.outvars)


def _applied(operation: Any, operands: list[NDArray[Any]]) -> list[NDArray[Any]]:
    name, settings = operation.primitive.name, operation.params
    if name in ("jit", "pjit", "custom_jvp_call"):
        return _interpreted(settings.get("jaxpr") or settings["call_jaxpr"], operands)
    if name == "convert_element_type" and np.issubdtype(settings["new_dtype"], np.floating):
        return operands
    if name in REARRANGING:  # applied to the entries' numbers, it shows where each entry goes
        entries, starts = np.concatenate([each.ravel() for each in operands]), np.cumsum([0, *map(np.size, operands)])
        places = [
            start + np.arange(each.size).reshape(each.shape) for start, each in zip(starts, operands, strict=False)
        ]
        moved = jax.tree.leaves(operation.primitive.bind(*places, **settings))
        return [entries[np.ravel(each)].reshape(each.shape) for each in moved]
    if name in ("integer_pow", "square"):
        name, operands = "pow", [*operands, _numbers(settings.get("y", 2))]
    if name in OPERATORS:
        return [_each(lambda left, right: _joined(left, *OPERATORS[name], right), *operands)]
    if name == "neg":
        return [_each(lambda each: Phrase(f"-{each.within(ATOM)}", PRODUCT), *operands)]
    if name in FUNCTIONS:
        return [_each(lambda *parts: Phrase(f"{name}({', '.join(each.text for each in parts)})"), *operands)]
    raise InputError(f"The system's Python code uses the operation {name!r}, which formulas do not have. {FIX}")


def _joined(left: Phrase, sign: str, binding: int, right: Phrase) -> Phrase:
    if sign == "*" and ZERO in (left, right):
        return ZERO
    if binding == SUM and right == ZERO:
        return left
    if sign == "+" and left == ZERO:
        return right
    if binding == POWER:
        return Phrase(f"{left.within(ATOM)}**{right.within(ATOM)}", POWER)
    return Phrase(f"{left.within(binding)} {sign} {right.within(binding + 1)}", binding)


def _numbers(values: Any) -> NDArray[Any]:
    return _each(lambda x: Phrase(repr(x).removesuffix(".0"), ATOM if x >= 0 else PRODUCT), np.asarray(values, float))


def _each(function: Any, *arrays: NDArray[Any]) -> NDArray[Any]:
    found = np.empty(np.broadcast_shapes(*map(np.shape, arrays)), object)
    np.frompyfunc(function, len(arrays), 1)(*arrays, out=found)
    return found
