"""A row of a text file or a sheet, as the text of its cells."""

import re
from collections.abc import Sequence
from typing import TypeAlias, TypeVar

from echolens.notation.cells import is_missing

T = TypeVar("T")
Row: TypeAlias = Sequence[str]

TYPICAL_ROWS = 60
COMMENT = re.compile(r"\s*(#+|%+|//|!|```)\s*")


def cell_at(row: Row, at: int) -> str:
    return row[at].strip() if at < len(row) else ""


def filled_width(row: Row) -> int:
    """The length of `row` without the empty cells at its end."""
    return max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0)


def typical_of(rows: Sequence[T]) -> Sequence[T]:
    """Some late rows, which are past any metadata."""
    return rows[len(rows) // 2 :][-TYPICAL_ROWS:]


def is_comment(row: Row) -> bool:
    return bool(row) and COMMENT.match(row[0]) is not None and not is_missing(row[0])
