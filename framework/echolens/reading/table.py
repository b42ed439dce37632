"""The columns of a file, whatever its format."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError, unknown
from echolens.notation.cells import CellError, Mark, is_missing, is_moment, is_value, numbers
from echolens.notation.dates import typed_moments
from echolens.reading import labels

Lines: TypeAlias = Sequence[int] | NDArray[np.intp]

OVERLOAD = (9.8999e37, 9.9101e37)  # SCPI instruments write 9.9e37 for infinity and 9.91e37 for not-a-number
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
    """One column of a table."""

    name: str
    cells: NDArray[Any] | Sequence[str]
    """Numbers, NumPy's dates or durations, or text that is read when the column is used."""
    unit: str = ""
    aliases: tuple[str, ...] = ()
    """Other names that find it, such as those in other rows of the header."""
    clock: "Column | None" = None
    """The times of its samples, where the table's columns do not all share theirs."""

    def __post_init__(self) -> None:
        cells = self.cells
        if not isinstance(cells, np.ndarray):
            if len(cells) and isinstance(cells[0], str):
                return
            cells = np.asarray(cells)
        if cells.dtype.kind in "iufb":
            cells = cells.astype(float, copy=False)
        elif cells.dtype.kind not in "Mm":
            cells = [cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell) for cell in cells]
        vars(self)["cells"] = cells

    @property
    def typed(self) -> str:
        """`M` for NumPy's dates, `m` for its durations, `f` for numbers and nothing for text."""
        return self.cells.dtype.kind if isinstance(self.cells, np.ndarray) else ""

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
        if self.typed in ("M", "m"):
            return "dates" if self.typed == "M" else "numbers"
        if rows[-1] < min(MOST_SETTINGS, len(self.cells) // 4):
            return "settings"
        filled = [str(self.cells[row]) for row in rows]
        if 2 * sum(map(is_moment, filled)) > len(filled):
            return "dates"
        return "numbers" if 2 * sum(bool(LIKE_NUMBER.match(cell)) for cell in filled) >= len(filled) else "words"


@dataclass(frozen=True, eq=False)
class Table:
    """Named columns. They may differ in length."""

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

    def has(self, name: str | int) -> bool:
        return bool(self._called(str(name))) or (str(name).isdecimal() and 1 <= int(name) <= len(self.columns))

    def reference(self, column: Column) -> str | int:
        """What `find` knows it by: its name, or its number if another column has that name too."""
        return column.name if self.names.count(column.name) == 1 else self.columns.index(column) + 1

    def _called(self, name: str) -> list[Column]:
        return [self.columns[at] for at in closest(name, self.names, [column.aliases for column in self.columns])]

    def column(self, name: str | int) -> Floats:
        """The numbers in the column called `name`, with NaN for a missing one."""
        return self.numbers(self.find(name))

    def numbers(self, column: Column) -> Floats:
        """Its cells as numbers, with NaN for a missing one. NumPy's dates and durations are seconds."""
        if isinstance(cells := column.cells, np.ndarray):
            values = cells if column.typed == "f" else typed_moments(cells).seconds
        else:
            with self.blaming(column):
                values = numbers(cells, self.decimal)
        size = np.abs(values)
        return np.where(np.isinf(size) | ((OVERLOAD[0] < size) & (size < OVERLOAD[1])), np.nan, values)

    @contextmanager
    def blaming(self, column: Column) -> Iterator[None]:
        """Turn a `CellError` into an `InputError` that gives the file, the line and the column."""
        try:
            yield
        except CellError as error:
            place = f"row {error.row + 1}" if self.lines is None else f"line {self.lines[error.row]}"
            raise InputError(f"{self.source}, {place}, column {column.name!r}: {error}") from None


def closest(name: str, names: Sequence[str], aliases: Sequence[Sequence[str]] = ()) -> list[int]:
    """Which of `names`, or else of their `aliases`, match `name` by the closest spelling that any does."""
    for spelling in SPELLINGS:
        if wanted := spelling(name):
            named = [at for at, other in enumerate(names) if spelling(other) == wanted]
            if found := named or [at for at, others in enumerate(aliases) if wanted in map(spelling, others)]:
                return found
    return []


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'' if count == 1 else 's'}"


def numbered(position: int) -> str:
    """The name of a column that has none, from its index."""
    return f"column_{position + 1}"
