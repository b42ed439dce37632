"""Functions given by their values at some points."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import model_validator

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.notation.cells import CellError
from echolens.options import Options

UNSORTED = "x must increase, but {:g} follows {:g}. Sort the points by x, each x once."


class TableOptions(Options):
    """Straight lines between points, and level beyond the first and the last."""

    x: list[float] = []
    """The arguments, increasing."""
    y: list[float] = []
    """The value at each."""
    file: str | None = None
    """In place of `x` and `y`: a data file with two columns, or with two named so."""

    @model_validator(mode="after")
    def _points_or_file(self) -> Self:
        if self.file is None:
            check_points(self.x, self.y)
        elif self.x or self.y:
            raise InputError("Give `x` and `y`, or `file`, not both.", ("file",))
        return self


@dataclass(frozen=True, eq=False)
class LookupTable:
    name: str
    knots: Floats
    """x and y, as two rows."""

    @classmethod
    def of(cls, name: str, options: TableOptions) -> Self:
        if options.file is None:
            return cls(name, np.array([options.x, options.y]))
        try:
            x, y = _columns(options.file)
            check_points(x, y)
        except InputError as error:
            raise InputError(f"tables.{name}.file: {error}", ("tables", name, "file")) from None
        return cls(name, np.array([x, y]))


def check_points(x: list[float], y: list[float]) -> None:
    if len(x) != len(y) or len(x) < 2:
        raise InputError(f"x has {len(x)} values and y has {len(y)}. Give two or more points, or a `file`.")
    for row in np.flatnonzero(np.diff(x) <= 0)[:1]:
        raise InputError(UNSORTED.format(x[row + 1], x[row]), ("x",))


def _columns(path: str) -> tuple[list[float], list[float]]:
    from echolens.reading import read_table

    table = read_table(path)
    numeric = [column for column in table.columns if column.kind == "numbers"]
    named = [table.find(name) for name in "xy" if table.has(name)]
    columns = named if len(named) == 2 else numeric
    if len(columns) != 2:
        raise InputError(f"{table.source} has {len(numeric)} columns of numbers. Keep two, or name two x and y.")
    x, y = (table.numbers(column) for column in columns)
    if len(x) != len(y) or (np.isnan(x) != np.isnan(y)).any():
        raise InputError(f"{table.source} has a point with only one of x and y. Fill it in, or remove the row.")
    rows = np.flatnonzero(~np.isnan(x))
    with table.blaming(columns[0]):
        for at in np.flatnonzero(np.diff(x[rows]) <= 0)[:1]:
            raise CellError(int(rows[at + 1]), UNSORTED.format(x[rows[at + 1]], x[rows[at]]))
    return x[rows].tolist(), y[rows].tolist()
