"""Arithmetic written as text. The syntax tree is walked; nothing reaches `eval`."""

import ast
import math
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Mapping
from typing import Any, NoReturn, TypeAlias

import jax.numpy as jnp
from jax import Array

from echolens import limits
from echolens.errors import InputError, unknown

Term: TypeAlias = Callable[[Mapping[str, Array]], Any]


def _sqrt(x: Array) -> Array:
    """With slope 0 and not infinity at 0, so that `sqrt(max(level, 0))` works for an empty tank."""
    return jnp.where(x == 0, 0.0, jnp.sqrt(jnp.where(x == 0, 1.0, x)))


_PLAIN = "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh exp expm1 log log2 log10 log1p abs sign"
FUNCTIONS: dict[str, tuple[Callable[..., Any], int]] = {
    **{name: (getattr(jnp, name), 1) for name in f"{_PLAIN} arcsin arccos arctan floor ceil".split()},
    "sqrt": (_sqrt, 1),
    "step": (lambda x: jnp.where(x >= 0, 1.0, 0.0), 1),
    "min": (jnp.minimum, 2),
    "max": (jnp.maximum, 2),
    "atan2": (jnp.atan2, 2),
    "hypot": (jnp.hypot, 2),
    "mod": (jnp.mod, 2),
    "clip": (jnp.clip, 3),
}
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: jnp.add,
    ast.Sub: jnp.subtract,
    ast.Mult: jnp.multiply,
    ast.Div: jnp.divide,
    ast.Pow: jnp.power,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_AS_TYPESET = str.maketrans({"^": "**", "²": "**2", "³": "**3", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*"})
_GREATEST_WHOLE_POWER = 64
# Every name gets this prefix before parsing, so that `lambda` and `in` are names and not keywords.
_PREFIX = "_"
_NAME = re.compile(r"(?<![\w.])(?=[^\W\d])")


def check_name(name: str, role: str) -> None:
    """Raise an `InputError` unless an equation could mention `name`."""
    if name in ("t", "pi"):
        raise InputError(f"{name!r} already has a meaning in equations. Give this {role} another name.")
    if not name.isidentifier():
        raise InputError(f"{name!r} cannot name a {role}. Use letters, digits and _, starting with a letter.")


class Expression:
    """A formula over `declared` names, `t` and `pi`. `key` says where it was written."""

    def __init__(self, text: str, declared: Collection[str], key: tuple[str, ...]) -> None:
        self.text, self._key = " ".join(text.split()), key
        self.names: set[str] = set()
        # Python's parser folds look-alike letters, such as the micro sign and mu.
        self._declared = {unicodedata.normalize("NFKC", name): name for name in [*declared, "t"]}
        if len(text) > limits.EXPRESSION_CHARACTERS:
            self._refuse(f"It has over {limits.EXPRESSION_CHARACTERS} characters. Split it with `define`.")
        source = self.text.translate(_AS_TYPESET)
        try:
            tree = ast.parse(_NAME.sub(_PREFIX, source), mode="eval")
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            self._refuse("This is not arithmetic. Check the brackets, and write every product with *.")
        self._term = self._walk(tree.body, 0)

    def __call__(self, scope: Mapping[str, Array]) -> Array:
        return jnp.asarray(self._term(scope), float)

    def __repr__(self) -> str:
        return f"Expression({self.text!r})"

    def _walk(self, node: ast.expr, depth: int) -> Term:
        if depth > limits.EXPRESSION_DEPTH:
            self._refuse(f"It is nested over {limits.EXPRESSION_DEPTH} deep. Split it with `define`.")
        function: Callable[..., Any]
        match node:
            case ast.Constant(int() | float() as number):
                value = float(str(number))
                if not math.isfinite(value):
                    self._refuse("A number in it is too large. Change the units.")
                return lambda _: value
            case ast.Name(prefixed):
                return self._variable(prefixed.removeprefix(_PREFIX))
            case ast.BinOp(base, ast.Pow(), ast.Constant(int(power))) if power <= _GREATEST_WHOLE_POWER:
                function, operands = lambda x: jnp.power(x, power), [base]  # exact, and defined below zero
            case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
                function, operands = _OPERATORS[type(sign)], [left, right]
            case ast.UnaryOp(prefix, operand) if type(prefix) in _OPERATORS:
                function, operands = _OPERATORS[type(prefix)], [operand]
            case ast.Call(ast.Name(prefixed), operands, []):
                function = self._function(prefixed.removeprefix(_PREFIX), len(operands))
            case _:
                self._refuse("This is not arithmetic. Use numbers, names, + - * / ** and functions like sin.")
        terms = [self._walk(operand, depth + 1) for operand in operands]
        return lambda scope: function(*[term(scope) for term in terms])

    def _variable(self, spelling: str) -> Term:
        if spelling == "pi":
            return lambda _: math.pi
        if spelling not in self._declared:
            choices = unknown("name", spelling, [*self._declared.values(), "pi"])
            self._refuse(f"{choices} Declare a new constant under `parameters`.")
        self.names.add(self._declared[spelling])
        return operator.itemgetter(self._declared[spelling])

    def _function(self, name: str, given: int) -> Callable[..., Any]:
        if name not in FUNCTIONS:
            self._refuse(f"{unknown('function', name, FUNCTIONS)} Write a product with *.")
        function, needed = FUNCTIONS[name]
        if given != needed:
            self._refuse(f"{name} takes {needed} argument{'s' * (needed > 1)}, not {given}.")
        return function

    def _refuse(self, reason: str) -> NoReturn:
        raise InputError(f"{'.'.join(self._key)}: in {self.text[:80]!r}: {reason}", self._key) from None
