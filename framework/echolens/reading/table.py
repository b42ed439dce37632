"""The columns of a file, whatever its format."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError, unknown
from echolens.reading import labels
from echolens.reading.cells import CellError, Mark, is_missing, is_moment, is_value, numbers

Lines: TypeAlias = Sequence[int] | NDArray[np.intp]

OVERLOAD = (9.9e37, 9.91e37)  # what SCPI instruments write for infinity and for not-a-number
CELLS_INSPECTED = 50
MOST_SETTINGS = 30  # some oscilloscopes list their settings in columns beside the first rows

LIKE_NUMBER = re.compile(r"[\s(+−–-]*[.,]?\d")  # so that a column of `2.5 V` is refused, not passed over
SPELLINGS: tuple[Callable[[str], str], ...] = (  # by which two names can match, closest first
    str.strip,
    labels.folded,
    lambda name: "".join(labels.words(name)),
    lambda name: "".join(labels.words(labels.without_unit(name))),
)


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Floats | Sequence[str]
    """Numbers, or text that is read when the column is used."""
    unit: str = ""
    aliases: tuple[str, ...] = ()
    """What other rows of the header call it."""

    @cached_property
    def kind(self) -> str:
        """What it mostly holds: `numbers`, `dates`, `words`, a few `settings` at its top, or `nothing`."""
        if isinstance(self.cells, np.ndarray):
            rows = np.flatnonzero(~np.isnan(self.cells))[:CELLS_INSPECTED].tolist()
        else:
            present = (row for row, cell in enumerate(self.cells) if cell and not is_missing(cell))
            rows = list(islice(present, CELLS_INSPECTED))
        if not rows:
            return "settings" if is_value(self.unit) else "nothing"
        if rows[-1] < min(MOST_SETTINGS, len(self.cells) // 4):
            return "settings"
        filled = [str(self.cells[row]) for row in rows]
        if 2 * sum(map(is_moment, filled)) > len(filled):
            return "dates"
        return "numbers" if 2 * sum(bool(LIKE_NUMBER.match(cell)) for cell in filled) >= len(filled) else "words"


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns. Those of a MAT or NPZ file may differ in length."""

    source: str
    """The file's name, for messages."""
    columns: Sequence[Column]
    lines: Lines | None = None
    """Each row's line in the file, counted from 1, where the file has lines."""
    decimal: Mark | None = None
    notes: tuple[str, ...] = ()
    """What was skipped or assumed."""

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    def find(self, name: str | int, *alternatives: str | int) -> Column:
        """The column called `name` by the closest match there is, or else at that position from 1."""
        for wanted in map(str, (name, *alternatives)):
            if found := self._called(wanted):
                if found[1:]:
                    places = " and ".join(str(self.columns.index(column) + 1) for column in found)
                    raise InputError(
                        f"{self.source}: {wanted!r} could be any of columns {places}. "
                        "Give the column's full name or its number."
                    )
                return found[0]
            if wanted.isdecimal() and 1 <= int(wanted) <= len(self.columns):
                return self.columns[int(wanted) - 1]
        raise InputError(f"{self.source}: {unknown('column', str(name), self.names)}")

    def _called(self, name: str) -> list[Column]:
        for spelling in SPELLINGS:
            if wanted := spelling(name):
                named = [column for column in self.columns if spelling(column.name) == wanted]
                if found := named or [c for c in self.columns if wanted in map(spelling, c.aliases)]:
                    return found
        return []

    def column(self, name: str | int) -> Floats:
        """The numbers in the column called `name`, with NaN for a missing one."""
        return self.numbers(self.find(name))

    def numbers(self, column: Column) -> Floats:
        with self.blaming(column):
            cells = column.cells
            values = cells if isinstance(cells, np.ndarray) else numbers(cells, self.decimal)
        size = np.abs(values)
        return np.where(np.isinf(size) | np.isin(size, OVERLOAD), np.nan, values)

    @contextmanager
    def blaming(self, column: Column) -> Iterator[None]:
        """Turn a `CellError` into an `InputError` that gives the file, the line and the column."""
        try:
            yield
        except CellError as error:
            place = f"row {error.row + 1}" if self.lines is None else f"line {self.lines[error.row]}"
            raise InputError(f"{self.source}, {place}, column {column.name!r}: {error}") from None


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def numbered(position: int) -> str:
    """The name of a column that has none, from its index."""
    return f"column_{position + 1}"
