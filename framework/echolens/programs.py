"""What JAX makes of a function: the program that it traces, and how that is compiled."""

from collections.abc import Callable, Iterator
from functools import cache
from threading import Lock
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import ClosedJaxpr, Jaxpr, JaxprEqn, Literal
from jaxlib.xla_client import make_cpu_client

from echolens.precision import float64

_INLINE = """add sub mul div neg abs sign max min pow integer_pow square sqrt rsqrt exp expm1 log log1p logistic
    sin cos tan asin acos atan atan2 sinh cosh tanh floor ceil rem clamp eq ne lt le gt ge and or not select_n
    convert_element_type broadcast_in_dim reshape squeeze slice concatenate stack unstack split transpose rev iota
    reduce_sum jit custom_jvp_call"""
_LAPACK = "lu cholesky triangular_solve tridiagonal_solve qr eig eigh schur svd"
# One function can hold no call to a library, and no operation that is shared among threads.
_ONE_FUNCTION = {"xla_cpu_experimental_ynn_fusion_type": "", "xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

_lapack_turn = Lock()


class Program(NamedTuple):
    key: bytes
    """The operations, with every constant that they read."""
    shape: tuple[int, ...]
    """Of the result."""
    inline: bool
    """Whether it is plain arithmetic, which `as_one_kernel` can hold."""
    rounded: bool = False
    """Whether a constant lost digits to single precision."""
    factorises: bool = False
    """Whether it calls LAPACK, and so must run `one_at_a_time`."""


@float64
def traced(function: Callable[..., jax.Array], *shapes: tuple[int, ...]) -> Program:
    """What `function` computes now from arrays of these shapes."""
    program = jax.make_jaxpr(function)(*(jax.ShapeDtypeStruct(shape, float) for shape in shapes))
    parts = list(_parts(program))
    constants = [part for part in parts if isinstance(part, np.ndarray)]
    key = b"".join([str(program).encode(), *(part.tobytes() for part in constants)])  # the text leaves arrays out
    rounded = any((part.astype(str).astype(float) != part).any() for part in constants if part.dtype == np.float32)
    operations = {part for part in parts if isinstance(part, str)}
    inline, factorises = operations <= set(_INLINE.split()), not operations.isdisjoint(_LAPACK.split())
    return Program(key, program.out_avals[0].shape, inline, rounded, factorises)


def _parts(part: Any) -> Iterator[str | np.ndarray]:
    """The name of each operation, and each constant."""
    if isinstance(part, ClosedJaxpr):
        yield from map(np.asarray, part.consts)
        yield from _parts(part.jaxpr)
    elif isinstance(part, Jaxpr):
        yield from _parts([part.eqns, part.outvars])
    elif isinstance(part, JaxprEqn):
        yield part.primitive.name
        yield from _parts([part.invars, *part.params.values()])
    elif isinstance(part, Literal):
        yield np.asarray(part.val)
    elif isinstance(part, list | tuple):
        for item in part:
            yield from _parts(item)


def one_at_a_time(compiled: Callable[..., Any]) -> Callable[..., Any]:
    """For code that calls LAPACK on a batch, from whichever thread of the process.

    Each such call blocks one of JAX's threads to wait for the others, so several at once can leave none to work.
    """

    def call(*arguments: Any) -> Any:
        with _lapack_turn:
            return jax.block_until_ready(compiled(*arguments))

    return call


def as_one_kernel(
    function: Callable[..., Any], static_argnums: tuple[int, ...] = (), **placement: Any
) -> Callable[..., Any]:
    """`jax.jit` for loops over small arrays that call no library, such as LAPACK.

    On a CPU, XLA dispatches each operation of a loop on its own, at many times the cost of the arithmetic. These
    attributes have it compile the loop as one function.
    """
    inner = jax.jit(function, static_argnums=static_argnums)

    def whole(*arguments: Any) -> Any:
        with set_xla_metadata(xla_cpu_small_call="true", inlineable="false"):
            return inner(*arguments)

    chosen = jax.jit(whole, static_argnums=static_argnums, compiler_options=_ONE_FUNCTION, **placement)

    def call(*arguments: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except jax.errors.JaxRuntimeError:  # XLA promises nothing of these attributes, and speed is all that they give
            chosen = inner
            return inner(*arguments)

    return call


@cache
def on_this_thread() -> dict[str, Any]:
    """Arguments of `jax.jit` for code that takes microseconds: to wake one of JAX's threads takes ten times as long."""
    client: Any = make_cpu_client(asynchronous=False)
    device = jax.sharding.SingleDeviceSharding(client.devices()[0])
    return {"in_shardings": device, "out_shardings": device}
