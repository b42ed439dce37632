"""Results as CSV, in which a name never becomes a spreadsheet's formula."""

import csv
import io
import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pandas import DataFrame

_FORMULA_STARTS = ("=", "+", "-", "@")


def csv_line(cells: Iterable[Any]) -> str:
    """One row. Text that a spreadsheet would calculate gets a leading apostrophe."""
    line = io.StringIO()
    csv.writer(line).writerow(map(_cell, cells))
    return line.getvalue().removesuffix("\r\n") + "\n"


def write_samples(path: Path, samples: "DataFrame") -> None:
    """A table of numbers, each to its last digit, with NaN as an empty cell."""
    import pyarrow
    import pyarrow.csv

    columns = [pyarrow.array(column.to_numpy(), from_pandas=True) for _, column in samples.items()]
    table = pyarrow.table(columns, names=[str(index) for index in range(len(columns))])
    with path.open("wb") as file:
        file.write(csv_line(samples.columns).encode())
        pyarrow.csv.write_csv(table, file, pyarrow.csv.WriteOptions(include_header=False))


def write_rows(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> None:
    """A table of mixed values. Lists and mappings are written as JSON."""
    with path.open("w", encoding="utf-8", newline="") as file:
        file.write(csv_line(columns))
        file.writelines(csv_line(map(row.get, columns)) for row in rows)


def _cell(value: Any) -> Any:
    if isinstance(value, list | dict):
        return json.dumps(value, ensure_ascii=False)
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value
