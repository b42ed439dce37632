"""Finding the table among the rows of a text file or a sheet: its header, its units and its data."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.notation.cells import Mark, decimal_mark, is_missing, is_moment, is_value, is_words
from echolens.reading import labels
from echolens.reading.header import header_rows, roles
from echolens.reading.rows import Row, cell_at, filled_width, is_comment, typical_of
from echolens.reading.table import Column, Lines, Table, counted, numbered

ROWS_INSPECTED = 1000
SHORTEST_TABLE = 5  # a shorter run of numbers above a header is metadata
SUMMARY = re.compile(r"\s*(total|sum|mean|average|avg|median|min|max|sd|std\w*|sem)\W*", re.IGNORECASE)
STARTS_AS_NUMBER = re.compile(r" *[-+]?[0-9][-+0-9.,:/eET ]*$")


@dataclass(frozen=True)
class Layout:
    start: int
    """The index of the first row of data."""
    valued: tuple[int, ...]
    """The columns that usually hold a number or a date."""
    width: int
    """The number of columns that the header names, or else of the widest row."""
    names: Row
    units: Row
    aliases: Sequence[Row]
    decimal: Mark | None
    skipped: int
    """The number of filled rows above the data that are not the header."""
    numbered_runs: bool = False
    """Whether a column of runs comes first, in which words may stand among the numbers."""

    def is_data(self, row: Row) -> bool:
        """Whether a row below the header is a sample, be it damaged, rather than a remark or a total."""
        key = self.valued[0]
        if self.numbered_runs and any(map(SUMMARY.fullmatch, row[:key])):
            return False
        if key < len(row) and STARTS_AS_NUMBER.match(row[key]) and row[0][:1] not in ("#", "%", "/"):
            return True
        if not row or is_comment(row):
            return False
        cells = [row[at] for at in self.valued if at < len(row)]
        if self.width == 1:  # with no time column, to skip a line would shift all later samples
            return True
        if cells and is_words(cells[0]) and not re.search(r"\d", cells[0]):
            return False
        return any(map(is_value, cells)) or (len(cells) == len(self.valued) and all(map(is_missing, cells)))

    def is_footer(self, row: Row) -> bool:
        """Whether a row at the very end is no sample."""
        key = self.valued[0]
        blank = not any(map(str.strip, row))
        return blank or not self.is_data(row) or (key < len(row) and is_words(row[key]))

    def table(
        self, source: str, cells: Sequence[Floats | Sequence[str]], lines: Lines, others: Sequence[tuple[int, Row]] = ()
    ) -> Table:
        """The columns `cells` under their headings, with a count of the `others`, which are no samples."""
        columns = []
        for at, values in enumerate(cells):
            name, unit, *aliases = (cell_at(row, at) for row in (self.names, self.units, *self.aliases))
            column = Column(name or numbered(at), values, unit, tuple(filter(None, aliases)))
            if name or column.kind != "nothing":
                columns.append(column)
        if not columns:
            raise InputError(f"{source} has no column of numbers. Check that it is the whole, exported table.")
        last = lines[-1] if len(lines) else 0
        remarks = sum(bool(line < last) or any(map(str.strip, row)) for line, row in others)
        notes = [
            f"skipped {counted(count, 'line')} {where}"
            for count, where in [(self.skipped, "above the table"), (remarks, "among or after the data")]
            if count
        ]
        return Table(source, columns, lines, self.decimal, tuple(notes))


def find_layout(rows: Sequence[Row], source: str) -> Layout:
    """The layout of a file that starts with `rows`."""
    typical = typical_of([row for row in rows if not is_comment(row) and any(map(is_value, row))])
    votes = Counter(at for row in typical for at, cell in enumerate(row) if is_value(cell))
    if not votes:
        where = f" in its first {len(rows)} lines" if len(rows) >= ROWS_INSPECTED else ""
        raise InputError(f"{source} has no rows of numbers{where}. Check that it is the whole, exported table.")
    valued = tuple(sorted(at for at, count in votes.items() if 2 * count >= max(votes.values())))
    start, block = _start_and_header(rows, valued, typical)
    names, units, aliases = roles(block, valued[0])
    if labelled := _labels_before_time(names, valued, typical):
        valued = valued[labelled:]
        start, block = _start_and_header(rows, valued, typical)
        names, units, aliases = roles(block, valued[0])
    data = [row for row in rows[start:] if not is_comment(row) and is_value(cell_at(row, valued[0]))]
    width = max(filled_width(names), valued[-1] + 1) if names else max(map(filled_width, data or typical))
    return Layout(
        start,
        valued,
        width,
        names,
        units,
        aliases,
        decimal_mark(cell for row in data for cell in row),
        sum(any(map(str.strip, row)) for row in rows[:start]) - len(block),
        labelled > 0,
    )


def table_from_rows(rows: Sequence[Row], source: str, decimal: Mark | None = None) -> Table:
    """The table among rows of text cells, as a sheet has them: titles, a header, the data and remarks."""
    layout = find_layout(rows[:ROWS_INSPECTED], source)
    layout = replace(layout, decimal=decimal or layout.decimal)
    return from_rows(layout, enumerate(rows[layout.start :], layout.start + 1), source)


def from_rows(layout: Layout, rows: Iterable[tuple[int, Row]], source: str) -> Table:
    """The table in the numbered `rows` that follow the header."""
    lines, data, others = [], [], []
    for line, row in rows:
        if layout.is_data(row):
            lines.append(line)
            data.append(row)
        else:
            others.append((line, row))
    while len(data) > 1 and layout.is_footer(data[-1]):
        others.append((lines.pop(), data.pop()))
    for line, row in zip(lines, data, strict=True):
        if len(row) > layout.width and any(map(is_value, row[layout.width :])):
            raise too_many_cells(source, line, filled_width(row), layout.width)
    cells: list[Sequence[str]] = [[row[at] if at < len(row) else "" for row in data] for at in range(layout.width)]
    return layout.table(source, cells, lines, others)


def too_many_cells(source: str, line: int, cells: int, columns: int) -> InputError:
    return InputError(
        f"{source}, line {line}: there are {cells} cells for {columns} columns. If a number holds the "
        "separator, as in 1,5 or 1,000, put it in quotes or write it without. Otherwise name every column."
    )


def _start_and_header(rows: Sequence[Row], valued: Sequence[int], typical: Sequence[Row]) -> tuple[int, list[Row]]:
    dated = 2 * sum(is_moment(cell_at(row, valued[0])) for row in typical) > len(typical)
    start = _first_data_row(rows, valued, dated)
    return start, header_rows(rows[:start], valued)


def _labels_before_time(names: Row, valued: Sequence[int], typical: Sequence[Row]) -> int:
    """How many of the `valued` columns come before time, if the first names runs. A word there is no remark."""
    firsts = [cell_at(row, valued[0]) for row in typical]
    if len(set(firsts)) == len(firsts) or any(map(is_moment, firsts)):
        return 0
    headings = [cell_at(names, at) for at in valued[:-1]]
    timed = (name == "t" or (name[1:] and (labels.names_time(name) or labels.time_unit(name))) for name in headings)
    return next((place for place, named in enumerate(timed) if named), 0)


def _first_data_row(rows: Sequence[Row], valued: Sequence[int], dated: bool) -> int:
    """The start of the first run of data that is long enough, or else of the longest."""
    runs: list[list[int]] = [[]]
    for index, row in enumerate(rows):
        key, *others = cells = [cell_at(row, at) for at in valued]
        if is_comment(row) or _numbers_its_columns(rows[index : index + 2]):
            continue
        if is_value(key) and is_moment(key) == dated and len(row) > min(valued[1:], default=0):
            if any(map(is_value, others)) or not any(map(is_words, others)) or runs[-1]:
                runs[-1].append(index)
        elif all(map(is_words, cells)) and row not in rows[:index]:
            runs.append([])
        elif is_missing(key) and any(map(is_value, others)) and not any(map(is_words, others)):
            runs[-1].append(index)
        if len(runs[-1]) >= SHORTEST_TABLE:
            break
    start = max(runs, key=len)[0] if any(runs) else len(rows)
    while start > 1 and _is_damaged(rows[start - 1], rows[start - 2], valued):
        start -= 1
    return start


def _numbers_its_columns(rows: Sequence[Row]) -> bool:
    """Whether the first of `rows` is the header `0,1,2` of pandas, which a sample at time 0 follows."""
    heading = [cell for cell in rows[0] if cell]
    counts = len(heading) > 1 and heading == [str(at) for at in range(len(heading))]
    return counts and len(rows) > 1 and re.fullmatch(r"0([.,]0*)?", cell_at(rows[1], 0)) is not None


def _is_damaged(row: Row, above: Row, valued: Sequence[int]) -> bool:
    """Whether `row` is a faulty sample such as `about 0.5`: under a header, with digits in each cell."""
    cells = [cell_at(row, at) for at in valued]
    headed = all(is_words(cell_at(above, at)) for at in valued)
    return headed and any(map(is_value, cells)) and (is_value(cells[0]) or all(re.search(r"\d", c) for c in cells))
