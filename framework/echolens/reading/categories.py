"""A column of labels, such as the runs of a study or the names in a long table."""

import re
from collections.abc import Collection
from unicodedata import normalize

import numpy as np
from numpy.typing import NDArray

from echolens.notation.cells import CellError
from echolens.reading import labels
from echolens.reading.table import Column, Table

RUNS = re.compile(r"run|subject|id|patient|trial|exp(eriment)?|batch|animal|well|series|case")
REPLICATES = re.compile(r"(rep(l|eat|licate|etition)?|dup(licate)?|sample|aliquot|wdh)\d*")
WITH_EXPONENT = re.compile(r"-?\d\.\d{16}e[-+]\d+")  # as a workbook's numbers are passed on


def categories(column: Column) -> tuple[list[str], NDArray[np.intp]]:
    """The distinct labels as they first appear, and the number of each row's. A blank one is ""."""
    cells = column.cells.tolist() if isinstance(column.cells, np.ndarray) and column.typed == "f" else column.cells
    seen: dict[str, int] = {}
    codes = np.array([seen.setdefault(_label(cell), len(seen)) for cell in cells], np.intp)
    return list(seen), codes


def checked_categories(table: Table, column: Column, meant: Collection[str] = ()) -> tuple[list[str], NDArray[np.intp]]:
    """`categories`, refusing a rare label that differs from a common one only by a slip, unless it is `meant`."""
    found, codes = categories(column)
    counts = np.bincount(codes)
    commonest: dict[str, int] = {}
    with table.blaming(column):
        if not any(found):
            raise CellError(0, "The column is empty. Choose another.")
        for code in np.argsort(-counts, kind="stable"):
            usual = commonest.setdefault(found[code].casefold().strip(".,;:\0"), code)
            if 2 * counts[code] < counts[usual] and found[code] not in meant:
                fix = "Spell them alike, or give it a name of its own."
                raise CellError(int(np.argmax(codes == code)), f"{found[code]!r} is almost {found[usual]!r}. {fix}")
    return found, codes


def called(column: Column, pattern: re.Pattern[str]) -> bool:
    """Whether a word of its heading matches."""
    return any(map(pattern.fullmatch, labels.words(labels.without_unit(column.name))))


def _label(cell: object) -> str:
    if isinstance(cell, float):
        return "" if np.isnan(cell) else repr(cell).removesuffix(".0")
    text = " ".join(normalize("NFKC", str(cell)).split())
    return _label(float(text)) if WITH_EXPONENT.fullmatch(text) else text
