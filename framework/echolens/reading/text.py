"""Delimited text: its separator, and its rows as columns."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

import numpy as np

from echolens import limits
from echolens.errors import InputError
from echolens.reading import bulk
from echolens.reading.cells import DATE, Mark, is_moment, is_value, is_words
from echolens.reading.layout import (
    COMMENT,
    ROWS_INSPECTED,
    TYPICAL_ROWS,
    Layout,
    Row,
    filled_width,
    find_layout,
    from_rows,
    too_many_cells,
    typical_of,
)
from echolens.reading.table import Table

SEPARATORS = ("\t", ";", ",", "|", " ")  # in order of trust; a space stands for any run of blanks
SIDEWAYS = 10  # with this many times more cells across than down, and no header, a line holds a signal
HEAD_CHARACTERS = 200_000
LINE_INSPECTED = 1000  # characters
QUICK_FROM = 200_000  # characters: below this, importing Arrow takes longer than it saves
DECIMAL_COMMA_COLUMN = re.compile(r"\s*-?\d+(,\d+)?\s*")
TORN = re.compile(r"\D*\d[^\t;,| ]*[\t;,| ]\D*\d")  # two numbers in one cell: the cut was wrong
QUOTED_LINE = re.compile(r'^"([^"\n]*)"$', re.MULTILINE)  # a spreadsheet took each line for one cell
OTHER_LINE = re.compile(r'\n(?![0-9]|[ \t"]*[-+.0-9])(.*)')  # than one that starts as a number
BLANK_SEPARATED = re.compile(rf'"([^"]*)"|((?:{DATE}) +\d+:\S+(?: [AP]M)?|\S+(?: +(?:[(\[].{{0,40}}?[)\]]|/ \S+))?)')


def text_table(text: str, source: str, separator: str | None = None, decimal: Mark | None = None) -> Table:
    """The table in `text`, whose lines end in a line feed."""
    if text.count("\n") > limits.SAMPLES + ROWS_INSPECTED:
        raise InputError(f"{source} has more than {limits.SAMPLES:,} rows. Split it, or keep fewer.")
    head = _head(text)
    if all(QUOTED_LINE.fullmatch(line) for line in typical_of(head) if line):
        text = QUOTED_LINE.sub(r"\1", text)
        head = _head(text)
    separator = separator or find_separator(head)
    if table := _sideways(head, separator, source, decimal):
        return table
    layout = text_layout(head, separator, source, decimal)
    body = text[sum(map(len, head[: layout.start])) + layout.start :]
    if len(body) > QUICK_FROM and (table := _regular(body, separator, layout, source)):
        return table
    return from_rows(layout, enumerate(split(body.split("\n"), separator), layout.start + 1), source)


def find_separator(lines: Sequence[str]) -> str:
    """The separator that cuts the most cells of typical lines into numbers and dates."""
    typical = typical_of(
        [line[:LINE_INSPECTED] for line in lines if re.search(r"\d", line) and not COMMENT.match(line)]
    )
    if _one_column_with_commas(lines, typical):
        return ";"

    def share_of_values(separator: str) -> float:
        rows = [row for row in split(typical, separator) if len(row) > 1]
        cells = [cell for row in rows for cell in row]
        values = sum(map(is_value, cells))
        torn = sum(is_words(cell) and bool(TORN.match(cell.strip())) for cell in cells)
        return len(rows) * values / (values + 2 * torn) if values else 0

    return max(SEPARATORS, key=share_of_values)


def _one_column_with_commas(lines: Sequence[str], typical: Sequence[str]) -> bool:
    """Whether lines like `2,28` are one number each, rather than two whole ones."""
    above = [line for line in lines[: len(lines) // 2 + 1] if is_words(line)]
    if not all(map(DECIMAL_COMMA_COLUMN.fullmatch, typical)) or any("," in line for line in above[-1:]):
        return False
    wholes = [float(line.partition(",")[0]) for line in typical]
    one_name = bool(above) and wholes != sorted(set(wholes))  # or else a title, and then times
    return one_name or any(re.search(r",0\d", line) for line in typical)


def split(lines: Iterable[str], separator: str) -> Iterator[Row]:
    """The cells of each line. A stray quote spoils its own line and no other."""
    for line in lines:
        if not line.strip(" \0\x1a"):  # loggers leave zeros at a file's end, and DOS its own mark
            yield []
        elif separator == " ":
            plain = '"' not in line and ":" not in line
            yield line.split() if plain else [a or b for a, b in BLANK_SEPARATED.findall(line)]
        elif '"' in line and len(line) < csv.field_size_limit():
            yield next(csv.reader([line], delimiter=separator, skipinitialspace=True))
        else:
            yield line.split(separator)


def text_layout(head: Sequence[str], separator: str, source: str, decimal: Mark | None = None) -> Layout:
    """The layout of text that starts with the lines `head`."""
    rows = list(split(head, separator))
    layout = find_layout(rows, source)
    if separator == " ":
        layout = replace(layout, width=len(rows[min(layout.start, len(rows) - 1)]))
        rows[: layout.start] = (_blank_separated_heading(line, layout) for line in head[: layout.start])
        layout = find_layout(rows, source)
    data = rows[layout.start : layout.start + 2]
    named = filled_width(layout.names)
    if named and layout.valued[-1] >= max(named, len(layout.names)):
        if named != layout.valued[-1] or [cell.strip() for row in data for cell in row[:1]] not in (
            ["0", "1"],
            ["1", "2"],
        ):
            raise too_many_cells(source, layout.start + 1, layout.valued[-1] + 1, named)
        layout = replace(layout, names=["", *layout.names])  # R numbers the rows under no heading
    return replace(layout, decimal=decimal or layout.decimal or _usual_mark(rows[layout.start :], separator))


def _usual_mark(data: Sequence[Row], separator: str) -> Mark | None:
    """The decimal mark where no number shows it. Semicolons go with commas, so 1.250 by 980 is in doubt."""
    cells = [cell.strip() for row in data for cell in row if is_value(cell) and not is_moment(cell)]
    if any("," in cell for cell in cells):
        return "," if separator == ";" else None
    if separator == ";" and any(re.fullmatch(r"-?[1-9]\d\d", row[-1].strip()) for row in data if row):
        return None
    return "." if separator == "," or any("." in cell for cell in cells) else None


def _blank_separated_heading(line: str, layout: Layout) -> Row:
    """Names may hold spaces, so take the cut that gives one for each column. If none does, it is a title."""
    line = COMMENT.sub("", line, count=1) if COMMENT.match(line) else line
    cuts = [[a or b for a, b in BLANK_SEPARATED.findall(line)], re.split(r"\s{2,}|\t", line.strip())]
    if re.match(r"(?i)\s*date\s+time\s", line):
        cuts.append(cuts[0][1:])
    return next((cut for cut in cuts if len(cut) == layout.valued[-1] + 1 or len(cut) == layout.width), [line])


def _sideways(head: Sequence[str], separator: str, source: str, decimal: Mark | None) -> Table | None:
    """The table, if the text is a few long lines of numbers that each hold a signal."""
    long = [row for row in split(head, separator) if len(row) > SIDEWAYS * len(head)]
    if not long or any(is_words(row[1]) for row in long):
        return None
    rows: list[Row] = list(zip_longest(*long, fillvalue=""))
    layout = find_layout(rows[:ROWS_INSPECTED], source)
    mark = decimal or layout.decimal or _usual_mark(rows[:ROWS_INSPECTED], separator)
    table = from_rows(layout, enumerate(rows[layout.start :]), source)
    return replace(table, lines=None, decimal=mark, notes=("each line was taken for a column",))


def _head(text: str) -> list[str]:
    end = 0
    for lines in range(ROWS_INSPECTED):
        end = text.find("\n", end) + 1
        if end == 0:
            return text.split("\n")
        if end > HEAD_CHARACTERS and lines > 2 * TYPICAL_ROWS:
            break
    return text[: end - 1].split("\n")


def _regular(body: str, separator: str, layout: Layout, source: str) -> Table | None:
    """The table, several times as fast, if every line of `body` is a faultless sample or no sample at all."""
    [first] = split([body[: body.find("\n")]], separator)
    key = next(filter(str.strip, first), "")
    if len(first) < layout.width or not is_value(key) or (separator == ";" and not layout.decimal):
        return None
    pieces, others, line, start = [], [], layout.start + 1, 0
    for found in OTHER_LINE.finditer(body):
        [row] = split([found[1]], separator)
        if not layout.is_data(row):
            line += body.count("\n", start, found.end())
            pieces.append(body[start : found.start()])
            others.append((line, row))
            start = found.end()
    every = np.arange(layout.start + 1, line + body.count("\n", start) + 1)
    lines = np.delete(every, [line - every[0] for line, _ in others])
    numeric = [at in layout.valued and not is_moment(cell) for at, cell in enumerate(first)]
    cells = bulk.columns("".join([*pieces, body[start:]]), separator, layout.decimal or ".", numeric)
    if cells is None or len(cells[0]) != len(lines) or any(map(any, cells[layout.width :])):
        return None
    if not (numeric[layout.valued[0]] or is_value(str(cells[layout.valued[0]][-1]))):
        return None
    return layout.table(source, cells[: layout.width], lines, others)
