"""Double precision for the length of a call, leaving JAX's global settings alone."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Any, ParamSpec, TypeVar

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, Jaxpr, Literal

P = ParamSpec("P")
T = TypeVar("T")


def float64(function: Callable[P, T]) -> Callable[P, T]:
    """Run `function` with JAX in float64."""

    @wraps(function)
    def scoped(*args: P.args, **kwargs: P.kwargs) -> T:
        with jax.enable_x64(True):
            return function(*args, **kwargs)

    return scoped


@float64
def traced(function: Callable[..., jax.Array], *shapes: tuple[int, ...]) -> tuple[bytes, tuple[int, ...]]:
    """What `function` computes from arrays of these shapes, with every constant, and its result's shape."""
    program = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(shape, float) for shape in shapes))
    return b"".join([str(program).encode(), *_constants(program)]), program.out_avals[0].shape


def _constants(part: Any) -> Iterator[bytes]:
    """A program's text leaves out its arrays."""
    if isinstance(part, ClosedJaxpr):
        yield from (np.asarray(constant).tobytes() for constant in part.consts)
        yield from _constants(part.jaxpr)
    elif isinstance(part, Jaxpr):
        yield from _constants([part.outvars, *([step.invars, *step.params.values()] for step in part.eqns)])
    elif isinstance(part, Literal):
        yield np.asarray(part.val).tobytes()
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _constants(item)
