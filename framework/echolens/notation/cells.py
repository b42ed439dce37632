"""What the text of one cell means: a number, a date, a missing value or words."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Literal, TypeAlias

import numpy as np

from echolens.arrays import Floats

Mark: TypeAlias = Literal[".", ","]

# Spreadsheet errors (#DIV/0!, in any language) and the C runtime's 1.#QNAN count as missing too.
MISSING = re.compile(
    r"|[-+]?(nan[qs]?(\(\w*\))?|inf|infinity|∞|1\.#[a-z]+0*)|n/?a|n\.a\.|nat|null|none|missing|<na>|[-–—.?]+"
    r"|#(n/?[avd]|[a-z/0¡¿]+[!?])",
    re.IGNORECASE,
)
NUMBER = re.compile(r"[-+−–－＋]?((\d{1,3}([ \u00a0\u202f'’]\d{3})+|\d+)([.,．]\d+)*[.,]?|[.,]\d+)([eEdD][-+−]?\d+)?")
DATE = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.] ?\d\d?[-/.] ?(?:\d{4}|\d\d)|\d{4}-\d\d"
    r"|\d\d?\.?[- /][^\W\d]{3,9}\.?[- /](?:\d{4}|\d\d)|[^\W\d]{3,9}\.? (?:\d\d?,? )?\d{4}"
)
MOMENT = re.compile(
    rf"(?:[^\W\d]{{3,9}},? +)??(?:(?P<date>{DATE})|(?P<days>-?\d{{1,9}}) days?)?"
    r"(?:(?:^(?P<sign>[-−+]?)|T|,? +\+?|_)"
    r"(?P<first>\d{1,9}):(?P<second>\d\d?)(?::(?P<third>\d\d?))?(?:[.,:](?P<fraction>\d+))?"
    r" ?(?P<half>[AaPp]\.?[Mm]\.?)? ?(?:Z|UTC|GMT)?(?P<zone>[-+]\d\d(?::?\d\d)?)?)?"
)
GROUPED = {mark: re.compile(rf"[-+−–]?[1-9]\d{{0,2}}([{mark}]\d{{3}})+") for mark in ".,"}
BOOLEANS = {"true": 1.0, "false": 0.0}
PLAIN_SPELLING = str.maketrans("−–－＋．dD", "---+.ee", " \u00a0\u202f'’")


class CellError(ValueError):
    """The cell at `row` cannot be read. Whoever knows the file adds the line."""

    def __init__(self, row: int, message: str) -> None:
        super().__init__(message)
        self.row = row


def is_missing(cell: str) -> bool:
    return MISSING.fullmatch(cell.strip()) is not None


def is_moment(cell: str) -> bool:
    """Whether `cell` is a date, a clock time or both."""
    found = MOMENT.fullmatch(cell.strip())
    return found is not None and bool(found["date"] or found["first"])


def is_value(cell: str) -> bool:
    return NUMBER.fullmatch(cell.strip()) is not None or is_moment(cell)


def is_words(cell: str) -> bool:
    return not is_value(cell) and not is_missing(cell)


def decimal_mark(cells: Iterable[str]) -> Mark | None:
    """The mark of the first number that shows it: `2,28` and `1.234,5` do, `1,234` does not."""
    for cell in map(str.strip, cells):
        if ("," in cell or "." in cell) and NUMBER.fullmatch(cell) and not is_moment(cell):
            last: Mark = "," if cell.rfind(",") > cell.rfind(".") else "."
            if not GROUPED[last].fullmatch(cell):
                return last
            if cell.count(last) > 1:
                return "." if last == "," else ","
    return None


def numbers(cells: Sequence[str], mark: Mark | None) -> Floats:
    """A column of numbers, NaN where missing. `mark` is the file's, for cells that do not show their own."""
    mark = decimal_mark(cells) or mark
    if mark == ".":
        with suppress(ValueError):
            return np.array(cells, float)
    values = np.empty(len(cells))
    for row, cell in enumerate(cells):
        try:
            values[row] = number(cell, mark)
        except ValueError as error:
            raise CellError(row, str(error)) from None
    return values


def number(cell: str, mark: Mark | None) -> float:
    """One cell's number. Without a `mark`, one such as 1,250 is refused."""
    if mark and ("." if mark == "," else ",") not in cell:
        try:
            return float(cell.replace(",", "."))
        except ValueError:
            pass
    cell = cell.strip()
    if is_missing(cell):
        return np.nan
    if cell.lower() in BOOLEANS:
        return BOOLEANS[cell.lower()]
    if not NUMBER.fullmatch(cell) or is_moment(cell):
        raise ValueError(f"{cell!r:.40} is not a number. Correct it, or empty the cell if the sample is missing.")
    if (mark := decimal_mark([cell]) or mark) is None and re.search("[.,]", cell):
        raise ValueError(f"{cell!r} reads two ways, as a decimal or in thousands. Set `decimal` to ',' or '.'.")
    plain = cell.replace(".", "").replace(",", ".") if mark == "," else cell.replace(",", "")
    return float(plain.translate(PLAIN_SPELLING))
