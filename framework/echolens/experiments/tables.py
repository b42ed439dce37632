"""Results as CSV, in which a name never becomes a spreadsheet's formula."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_line(cells: Iterable[Any]) -> str:
    """One row. Text that a spreadsheet would calculate gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def write_table(path: Path, table: Mapping[str, Any]) -> None:
    """Columns of one length. Arrays of numbers, which may be long, go the quick way."""
    if all(isinstance(column, np.ndarray) and column.dtype.kind in "fiu" for column in table.values()):
        write_samples(path, table.items())
    else:
        write_rows(path, list(table), (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True)))


def write_samples(path: Path, columns: Iterable[tuple[str, ArrayLike]]) -> None:
    """A table of numbers, each to its last digit, with NaN as an empty cell. Names may repeat."""
    import pyarrow
    import pyarrow.csv

    def arrow(column: Floats) -> Any:
        """From buffers, because `pyarrow.array` imports pandas, which takes longer than the writing."""
        buffers = np.packbits(~np.isnan(column), bitorder="little"), column
        return pyarrow.Array.from_buffers(pyarrow.float64(), len(column), list(map(pyarrow.py_buffer, buffers)))

    names, values = zip(*columns, strict=True)
    arrays = [arrow(np.ascontiguousarray(column, float)) for column in values]
    table = pyarrow.table(arrays, names=list(map(str, range(len(arrays)))))
    with path.open("wb") as file:
        file.write(csv_line(names).encode())
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A table of mixed values. Lists and mappings are written as JSON."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_line(columns))
        file.writelines(csv_line(map(row.get, columns)) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, float) and np.isnan(value):
        return None
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
