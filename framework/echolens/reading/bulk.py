"""Long text by compiled parsers. They stop at any fault, which the row-by-row reader then mends or names."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.notation.cells import Mark, is_moment, is_value
from echolens.reading.layout import Layout
from echolens.reading.separators import split
from echolens.reading.table import Table

INDENT, START_OF_NUMBER = (np.isin(np.arange(256), list(letters)) for letters in (b' \t"', b"+-.0123456789"))
DEEPEST_INDENT = 40


def regular_table(body: str, separator: str, layout: Layout, source: str) -> Table | None:
    """The table, if every line of `body` is a whole sample or no sample at all."""
    [first] = split([body[: body.find("\n")]], separator)
    key = next(filter(str.strip, first), "")
    if len(first) < layout.width or not is_value(key) or (separator == ";" and not layout.decimal):
        return None
    content = body.encode() + b"\n" * (body[-1] != "\n")
    letters = np.frombuffer(content, np.uint8)
    edges = np.append(0, np.flatnonzero(letters == ord("\n")) + 1)
    others, pieces, start = [], [], 0
    for index in _odd_lines(letters, edges[:-1]).tolist():
        [row] = split([content[edges[index] : edges[index + 1] - 1].decode()], separator)
        if not layout.is_data(row):
            others.append((layout.start + 1 + index, row))
            pieces.append(content[start : edges[index]])
            start = edges[index + 1]
    lines = np.delete(np.arange(1, len(edges)) + layout.start, [line - layout.start - 1 for line, _ in others])

    numeric = [at in layout.valued and not is_moment(cell) for at, cell in enumerate(first)]
    cells = _columns(b"".join([*pieces, content[start:]]), separator, layout.decimal or ".", numeric)
    if cells is None or len(cells[0]) != len(lines) or any(map(any, cells[layout.width :])):
        return None
    if isinstance(last := cells[layout.valued[0]][-1], str) and not is_value(last):
        return None
    return layout.table(source, cells[: layout.width], lines, others)


def _odd_lines(letters: NDArray[np.uint8], starts: NDArray[np.intp]) -> NDArray[np.intp]:
    """Those that do not start as a number."""
    for _ in range(DEEPEST_INDENT):
        if not (indented := INDENT.take(letters.take(starts))).any():
            break
        starts = starts + indented
    return np.flatnonzero(~START_OF_NUMBER.take(letters.take(starts)))


def _columns(
    content: bytes, separator: str, decimal: Mark, numeric: Sequence[bool]
) -> list[Floats | Sequence[str]] | None:
    """As numbers where `numeric` says so, unless a cell is one that only `cells.number` knows."""
    with suppress(ValueError):
        if separator == " ":  # Arrow cannot take a run of blanks for one separator
            return list(np.loadtxt(content.decode().split("\n"), comments=None, ndmin=2, unpack=True))
        with suppress(ValueError):
            return _delimited(content, separator, decimal, numeric)
        if b'"' not in content:  # Arrow would keep a quote that follows a blank
            return _delimited(content, separator, decimal, [False] * len(numeric))
    return None


def _delimited(content: bytes, separator: str, decimal: Mark, numeric: Sequence[bool]) -> list[Any]:
    import pyarrow
    from pyarrow import csv

    types = {str(at): pyarrow.float64() if number else pyarrow.string() for at, number in enumerate(numeric)}
    read = csv.read_csv(
        pyarrow.py_buffer(content),
        csv.ReadOptions(column_names=list(types)),
        csv.ParseOptions(delimiter=separator),
        csv.ConvertOptions(column_types=types, decimal_point=decimal),
    )
    return [_floats(read.select([at])) if number else read[at].to_pylist() for at, number in enumerate(numeric)]


def _floats(column: Any) -> Floats:
    """By way of a tensor, because a column's own `to_numpy` imports pandas, which takes longer than the reading."""
    return np.concatenate([batch.to_tensor(null_to_nan=True).to_numpy()[:, 0] for batch in column.to_batches()])
