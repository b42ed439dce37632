"""Compiled parsers for long text. They stop at any fault, which the row-by-row reader then mends or names."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.reading.cells import Mark


def columns(text: str, separator: str, decimal: Mark, numeric: Sequence[bool]) -> list[Floats | Sequence[str]] | None:
    """Each column of `text`, as numbers where `numeric` says so and else as text."""
    try:
        if separator == " ":  # Arrow cannot take a run of blanks for one separator
            return list(np.loadtxt(text.split("\n"), comments=None, ndmin=2, unpack=True))
        return _delimited(text, separator, decimal, numeric)
    except ValueError:
        return None


def _delimited(text: str, separator: str, decimal: Mark, numeric: Sequence[bool]) -> list[Any]:
    import pyarrow
    from pyarrow import csv

    types = {str(at): pyarrow.float64() if number else pyarrow.string() for at, number in enumerate(numeric)}
    read = csv.read_csv(
        pyarrow.py_buffer(text.encode()),
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(column_types=types, decimal_point=decimal),
    )
    return [_floats(cells) if number else cells.to_pylist() for cells, number in zip(read, numeric, strict=True)]


def _floats(column: Any) -> Floats:
    """With NaN for null. Arrow's own `to_numpy` would import pandas, which takes longer than the reading."""
    array = column.combine_chunks()
    valid, data = array.buffers()
    values = np.frombuffer(data, float, len(array))
    if not array.null_count:
        return values
    present = np.unpackbits(np.frombuffer(valid, np.uint8), count=len(array), bitorder="little")
    return np.where(present, values, np.nan)
