"""Where formulas jump or bend at times that the states do not affect."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from echolens.formulas.syntax import Node
from echolens.formulas.vocabulary import Vocabulary

_STRAIGHT_BETWEEN_SWITCHES = {"abs", "min", "max", "clip", "mod"}
_LEVEL_BETWEEN_SWITCHES = {"step", "sign", "floor", "ceil"}
_CURVED = 2


class Switch(NamedTuple):
    """The times at which `argument` crosses one of `levels`, or a multiple of `period` where there is one."""

    argument: Node
    levels: tuple[float, ...] = (0.0,)
    period: float = 0.0
    straight: bool = False
    """Whether the argument is affine in time between the switches that come before this one."""


def find_switches(trees: Sequence[Node], vocabulary: Vocabulary) -> list[Switch]:
    """Those of `trees`, each after the ones inside its argument."""

    def timed(switch: Switch) -> bool:
        return vocabulary.sources(switch.argument) - vocabulary.constants == {"t"}

    found: list[Switch] = []
    for node in vocabulary.walk(*trees):
        for switch in filter(timed, _switches(node)):
            # Cut where the argument may turn back, so that no short pulse hides between two looks at it.
            found += filter(timed, (turn for inner in vocabulary.walk(switch.argument) for turn in _turns(inner)))
            found.append(switch)
    degrees = {"t": 1}
    for name, term in vocabulary.terms.items():
        degrees[name] = _degree(term.tree, degrees)
    return [switch._replace(straight=_degree(switch.argument, degrees) < _CURVED) for switch in dict.fromkeys(found)]


def _switches(node: Node) -> Iterator[Switch]:
    match node:
        case Node("table", table, (x,)):
            yield Switch(x, tuple(table.knots[0]))
        case Node("call", "step" | "sign" | "abs", (x,)):
            yield Switch(x)
        case Node("call", "floor" | "ceil", (x,)):
            yield Switch(x, period=1.0)
        case Node("call", "mod", operands):
            yield Switch(Node("chain", "/", operands), period=1.0)
        case Node("call", "min" | "max" | "clip", (x, *edges)):
            yield from (Switch(Node("chain", "-", (x, edge))) for edge in edges)


def _turns(node: Node) -> Iterator[Switch]:
    match node:
        case Node("call", "sin" | "cos" | "tan", (x,)):
            yield Switch(x, period=math.pi / 2)
        case Node("call", "cosh", (x,)) | Node("chain", "^", (x, _)):
            yield Switch(x)


def _degree(node: Node, of_names: dict[str, int]) -> int:
    """0 where `node` is constant between its switches, 1 where it is affine in time, and otherwise `_CURVED`."""
    if not node.operands:
        return of_names.get(node.value, 0)
    first, *others = degrees = [_degree(operand, of_names) for operand in node.operands]
    if not any(degrees) or node.value in _LEVEL_BETWEEN_SWITCHES:
        return 0
    if node.kind == "chain" and node.value[0] in "*/":
        divides = any(degree for sign, degree in zip(node.value, others, strict=True) if sign == "/")
        return _CURVED if divides else min(first + sum(others), _CURVED)
    is_sum = node.kind == "chain" and node.value != "^"
    return max(degrees) if is_sum or node.kind == "table" or node.value in _STRAIGHT_BETWEEN_SWITCHES else _CURVED
