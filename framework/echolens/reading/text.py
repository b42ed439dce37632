"""Bytes as text, and delimited text as a table."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from echolens import limits
from echolens.errors import InputError
from echolens.notation.cells import Mark, is_moment, is_value, is_words
from echolens.reading.bulk import regular_table
from echolens.reading.layout import ROWS_INSPECTED, Layout, find_layout, from_rows, too_many_cells
from echolens.reading.rows import COMMENT, TYPICAL_ROWS, Row, cell_at, filled_width, typical_of
from echolens.reading.separators import between_blanks, find_separator, split
from echolens.reading.table import Table

SIDEWAYS = 10  # with this many times more cells across than down, and no header, a line holds a signal
HEAD_CHARACTERS = 200_000
QUICK_FROM = 200_000  # characters: below this, importing Arrow takes longer than it saves
QUOTED_LINE = re.compile(r'^"([^"\n]*)"$', re.MULTILINE)  # a spreadsheet took each line for one cell


def decode(content: bytes, source: str, encoding: str | None = None) -> str:
    """The text of the file called `source`, with a line feed at the end of each line."""
    from ftfy import guess_bytes

    try:
        text = content.decode(encoding) if encoding else guess_bytes(content)[0]
    except (LookupError, UnicodeError) as error:
        message = f"{source} cannot be read as {encoding or 'text'}: {error}. Correct `encoding`."
        raise InputError(message, ("encoding",)) from None
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return text.removeprefix("\ufeff")


def table_from_text(text: str, source: str, separator: str | None = None, decimal: Mark | None = None) -> Table:
    """The table in delimited `text`, whose lines end in a line feed. What is not given is found from the text."""
    if not text or text.isspace():
        raise InputError(f"{source} is empty. Check that the export finished.", ("file",))
    if len(text) > limits.SAMPLES and text.count("\n") > limits.SAMPLES + ROWS_INSPECTED:
        raise InputError(f"{source} has more than {limits.SAMPLES:,} rows. Split it, or keep fewer.")
    head = _head(text)
    if "\0" in head[0].strip("\0"):
        raise InputError(
            f"{source} is in no format that has a reader, nor text in UTF-8, UTF-16 or Windows-1252. "
            "If it is text, name its `encoding`.",
            ("file",),
        )
    if all(QUOTED_LINE.fullmatch(line) for line in typical_of(head) if line):
        text = QUOTED_LINE.sub(r"\1", text)
        head = _head(text)
    separator = separator or find_separator(head)
    if table := _sideways(head, separator, source, decimal):
        return table
    layout = text_layout(head, separator, source, decimal)
    body = text[sum(map(len, head[: layout.start])) + layout.start :]
    if len(body) > QUICK_FROM and (table := regular_table(body, separator, layout, source)):
        return table
    return from_rows(layout, enumerate(split(body.split("\n"), separator), layout.start + 1), source)


def text_layout(head: Sequence[str], separator: str, source: str, decimal: Mark | None = None) -> Layout:
    """The layout of text that starts with the lines `head`."""
    rows = list(split(head, separator))
    layout = find_layout(rows, source)
    if separator == " ":
        layout = replace(layout, width=len(rows[min(layout.start, len(rows) - 1)]))
        rows[: layout.start] = (_blank_separated_heading(line, layout) for line in head[: layout.start])
        layout = find_layout(rows, source)
    named = filled_width(layout.names)
    if named and layout.valued[-1] >= max(named, len(layout.names)):
        firsts = [cell_at(row, 0) for row in rows[layout.start : layout.start + 2]]
        if named != layout.valued[-1] or firsts not in (["0", "1"], ["1", "2"]):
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
    cuts = [between_blanks(line), re.split(r"\s{2,}|\t", line.strip())]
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
