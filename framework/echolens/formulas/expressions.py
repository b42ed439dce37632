"""A formula whose names have been checked, and its value by JAX or by NumPy."""

import math
from collections.abc import Callable, Collection, Mapping
from types import ModuleType
from typing import Any, NamedTuple, NoReturn, TypeAlias

import jax.numpy as jnp
from jax import Array

from echolens.errors import InputError, unknown
from echolens.formulas.syntax import Node, folded, parse
from echolens.formulas.tables import LookupTable

Key: TypeAlias = tuple[str | int, ...]

_PLAIN = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p abs sign"
FUNCTIONS = {
    **dict.fromkeys(f"{_PLAIN} arcsin arccos arctan floor ceil sqrt step".split(), 1),
    **dict.fromkeys(["min", "max", "atan2", "hypot", "mod"], 2),
    "clip": 3,
}
"""Each function, with the number of its arguments."""

_SPECIAL: dict[str, Callable[..., Any]] = {
    # With slope 0 and not infinity at 0, so that `sqrt(max(level, 0))` works for an empty tank.
    "sqrt": lambda xp, x: xp.where(x == 0, 0.0, xp.sqrt(xp.where(x == 0, 1.0, x))),
    "step": lambda xp, x: xp.where(x >= 0, 1.0, 0.0),
    "min": lambda xp, x, y: xp.minimum(x, y),
    "max": lambda xp, x, y: xp.maximum(x, y),
}
_OPERATORS = {"+": "add", "-": "subtract", "*": "multiply", "/": "divide", "^": "power"}
_GREATEST_WHOLE_POWER = 64
TIME = Node("name", "t")


class Delay(NamedTuple):
    """An input as it was `lag` earlier."""

    input: str
    lag: Node


def check_name(name: str, role: str) -> None:
    """Raise an `InputError` unless an equation could mention `name`."""
    if name in ("t", "pi"):
        raise InputError(f"{name!r} already has a meaning in equations. Give this {role} another name.")
    if not name.isidentifier():
        raise InputError(f"{name!r} cannot name a {role}. Use letters, digits and _, starting with a letter.")


def evaluate(node: Node, scope: Mapping[str, Any], xp: ModuleType) -> Any:
    """The value of `node`, by `xp`, which is `numpy` or `jax.numpy`."""
    if node.kind in ("number", "name"):
        return scope[node.value] if node.kind == "name" else node.value
    first, *others = [evaluate(operand, scope, xp) for operand in node.operands]
    if node.kind == "table":
        return xp.interp(first, node.value.knots[0], node.value.knots[1])
    if node.kind == "call":
        special = _SPECIAL.get(node.value)
        return special(xp, first, *others) if special else getattr(xp, node.value)(first, *others)
    if node.value == "^" and node.operands[1].kind == "number" and others[0] in range(_GREATEST_WHOLE_POWER + 1):
        return xp.power(first, int(others[0]))  # exact, and with a slope below zero
    for sign, other in zip(node.value, others, strict=True):
        first = getattr(xp, _OPERATORS[sign])(first, other)
    return first


class Expression:
    """A formula over `declared` names, `t` and `pi`. `key` says where it was written.

    It may call `tables`, and `inputs` at an earlier time. The scope holds such an input under its name in `delays`.
    """

    def __init__(
        self,
        text: str,
        declared: Collection[str],
        key: Key,
        tables: Mapping[str, LookupTable] | None = None,
        inputs: Collection[str] = (),
    ) -> None:
        self.text, self.key = " ".join(text.split()), key
        self.delays: dict[str, Delay] = {}
        self._declared = {folded(name): name for name in [*declared, "t"]}
        self._tables = {folded(name): table for name, table in (tables or {}).items()}
        self._inputs = inputs
        try:
            tree = parse(self.text)
        except InputError as error:
            self.refuse(str(error))
        self.tree = self._resolved(tree)
        self.names = self.tree.names

    def __call__(self, scope: Mapping[str, Array]) -> Array:
        return jnp.asarray(evaluate(self.tree, scope, jnp), float)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{'.'.join(map(str, self.key))}: in {self.text[:80]!r}: {reason}", self.key) from None

    def _resolved(self, node: Node) -> Node:
        if node.kind == "name":
            return self._variable(node.value)
        if node.kind == "call":
            self._check_call(node.value, len(node.operands))
        operands = tuple(map(self._resolved, node.operands))
        if node.kind == "call" and node.value in self._tables:
            return Node("table", self._tables[node.value], operands)
        if node.kind == "call" and node.value not in FUNCTIONS:
            return self._delayed(self._declared[node.value], operands[0])
        return node._replace(operands=operands)

    def _variable(self, spelling: str) -> Node:
        if spelling == "pi":
            return Node("number", math.pi)
        if spelling in self._tables:
            self.refuse(f"{spelling} is a table. Give it an argument, as in {spelling}(x).")
        if spelling not in self._declared:
            choices = unknown("name", spelling, [*self._declared.values(), "pi"])
            self.refuse(f"{choices} Declare a new constant under `parameters`.")
        return Node("name", self._declared[spelling])

    def _check_call(self, name: str, given: int) -> None:
        callables = dict.fromkeys([*self._tables, *map(folded, self._inputs)], 1) | FUNCTIONS
        if name not in callables:
            fix = "Write a product with *." + " Only an input can be taken at an earlier time." * (
                name in self._declared
            )
            self.refuse(f"{unknown('function', name, callables)} {fix}")
        if given != (needed := callables[name]):
            self.refuse(f"{name} takes {needed} argument{'s' * (needed > 1)}, not {given}.")

    def _delayed(self, name: str, time: Node) -> Node:
        if time == TIME:
            return Node("name", name)
        is_sum = time.kind == "chain" and time.value[0] in "+-"
        terms = list(zip("+" + time.value, time.operands, strict=True)) if is_sum else []
        if ("+", TIME) not in terms:
            self.refuse(f"Write an input at an earlier time as {name}(t - lag), and a product with *.")
        terms.remove(("+", TIME))
        opposite = "".join("+" if sign == "-" else "-" for sign, _ in terms)
        delay = Delay(name, Node("chain", opposite, (Node("number", 0.0), *(term for _, term in terms))))
        label = f"{name}({written(time)})"
        self.delays[label] = delay
        return Node("name", label)


def written(node: Node, bracketed: bool = False) -> str:
    """`node` as text."""
    if node.kind in ("number", "name"):
        return str(node.value).removesuffix(".0")
    if node.kind != "chain":
        name = node.value.name if node.kind == "table" else node.value
        return f"{name}({', '.join(map(written, node.operands))})"
    first, *others = [written(operand, bracketed=True) for operand in node.operands]
    text = first + "".join(f" {sign} {other}" for sign, other in zip(node.value, others, strict=True))
    return f"({text})" if bracketed else text
