"""Text to a tree. Nothing reaches `eval`, and a long sum is one node, not a deep one."""

import math
import re
import unicodedata
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from echolens import limits
from echolens.errors import InputError

_AS_TYPESET = str.maketrans({"^": "**", "²": "**2", "³": "**3", "−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*"})
_NUMBER = re.compile(r"(?:[0-9](?:_?[0-9])*\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?")
_TOKEN = re.compile(rf"{_NUMBER.pattern}|\*\*|[-+*/(),]|[^-+*/(),\s]+")
_NOT_ARITHMETIC = (
    "This is not arithmetic. Use numbers, names, + - * / ** and functions like sin. "
    "Check the brackets, and write every product with *."
)


class Node(NamedTuple):
    """A `number`, a `name`, a `call` of a function or `table`, or a `chain` of operands with a sign between each."""

    kind: str
    value: Any
    operands: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        """Every node, each after its operands."""
        for operand in self.operands:
            yield from operand.walk()
        yield self

    @property
    def names(self) -> set[str]:
        return {node.value for node in self.walk() if node.kind == "name"}


def folded(name: str) -> str:
    """One spelling for look-alike letters, such as the micro sign and mu."""
    return unicodedata.normalize("NFKC", name)


def parse(text: str) -> Node:
    """The tree of `text`, with Python's precedence."""
    if len(text) > limits.EXPRESSION_CHARACTERS:
        raise InputError(f"It has over {limits.EXPRESSION_CHARACTERS} characters. Split it with `define`.")
    code = text.translate(_AS_TYPESET).partition("#")[0]
    tokens = ["", *reversed(_TOKEN.findall(code))]
    tree = _sum(tokens, 0)
    _expect(tokens, "")
    level = [tree]
    for depth in count():
        _check_depth(depth)
        if not (level := [operand for node in level for operand in node.operands]):
            break
    return tree


def _sum(tokens: list[str], depth: int) -> Node:
    terms, signs = [], ""
    while True:
        factors, operators = [_factor(tokens, depth)], ""
        while tokens[-1] in ("*", "/"):
            operators += tokens.pop()
            factors.append(_factor(tokens, depth))
        terms.append(_chain(operators, factors))
        if tokens[-1] not in ("+", "-"):
            return _chain(signs, terms)
        signs += tokens.pop()


def _chain(signs: str, operands: list[Node]) -> Node:
    return Node("chain", signs, tuple(operands)) if signs else operands[0]


def _factor(tokens: list[str], depth: int) -> Node:
    _check_depth(depth)
    token = tokens.pop()
    if token in ("+", "-"):
        operand = _factor(tokens, depth + 1)
        return operand if token == "+" else Node("chain", "*", (Node("number", -1.0), operand))
    if token == "(":
        base = _sum(tokens, depth + 1)
        _expect(tokens, ")")
    elif _NUMBER.fullmatch(token):
        base = Node("number", float(token))
        if not math.isfinite(base.value):
            raise InputError("A number in it is too large. Change the units.")
    elif not token.isidentifier():
        raise InputError(_NOT_ARITHMETIC)
    elif tokens[-1] == "(":
        arguments: list[Node] = []
        while not arguments or tokens[-1] == ",":
            tokens.pop()
            arguments.append(_sum(tokens, depth + 1))
        _expect(tokens, ")")
        base = Node("call", folded(token), tuple(arguments))
    else:
        base = Node("name", folded(token))
    if tokens[-1] != "**":
        return base
    tokens.pop()
    return Node("chain", "^", (base, _factor(tokens, depth + 1)))


def _check_depth(depth: int) -> None:
    if depth > limits.EXPRESSION_DEPTH:
        raise InputError(f"It is nested over {limits.EXPRESSION_DEPTH} deep. Split it with `define`.")


def _expect(tokens: list[str], token: str) -> None:
    if tokens.pop() != token:
        raise InputError(_NOT_ARITHMETIC)
