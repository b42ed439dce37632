"""Delimited text that arrives a row at a time."""

import io
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import BinaryIO

import numpy as np

from echolens.errors import InputError
from echolens.notation.cells import Mark, decimal_mark, is_moment, is_value, is_words, number
from echolens.notation.dates import TimeUnit, converted, moments, unwrapped
from echolens.reading import labels
from echolens.reading.clocks import stated_unit
from echolens.reading.layout import ROWS_INSPECTED, Layout, too_many_cells
from echolens.reading.options import DataOptions
from echolens.reading.rows import Row, is_comment
from echolens.reading.separators import find_separator, split
from echolens.reading.table import OVERLOAD, Table
from echolens.reading.text import text_layout
from echolens.reading.timing import CLOCK_READING, unix_unit

SOURCE = "standard input"


def stream_rows(
    stream: BinaryIO, columns: Sequence[str | tuple[str, ...]], options: DataOptions | None = None
) -> Iterator[tuple[float | None, list[float]]]:
    """Each row's time and its value in each of `columns`, before the next row is read.

    A tuple lists alternative names.
    Of `options`, those about time and text apply. Time is None if there is no column for it: `options.time`,
    or else one named as time, or else the first if that is not among `columns`. It is not put on a grid.
    """
    options = options or DataOptions()
    lines = _lines(stream, options.encoding)
    head = _up_to_data(lines)
    separator = find_separator(head[-1:])
    layout = text_layout(head, separator, SOURCE, options.decimal)
    first = [*next(split(head[-1:], separator)), *[""] * layout.width][: layout.width]
    table = layout.table(SOURCE, [[cell or "0"] for cell in first], [len(head)])
    places = [table.columns.index(table.find(*([name] if isinstance(name, str) else name))) for name in columns]
    clock = _Clock.of(table, places, options)
    mark = layout.decimal
    for line, row in enumerate(split(chain(head[-1:], lines), separator), len(head)):
        if not layout.is_data(row):
            continue
        if len(row) != layout.width:
            row = _fitted(row, layout, line)
        mark = mark or decimal_mark(row)
        try:
            values = [number(row[at], mark) for at in places]
            t = clock.read(row[clock.place], mark) if clock else None
        except ValueError as error:
            raise InputError(f"{SOURCE}, line {line}: {error}") from None
        if t is None or not np.isnan(t):
            yield t, [value if abs(value) < OVERLOAD[0] else np.nan for value in values]


class _Clock:
    """The time of each row in turn, counted as `time_axis` counts it."""

    def __init__(self, place: int, written_in: TimeUnit | None, options: DataOptions) -> None:
        self.place, self.written_in, self.options = place, written_in, options
        self.last_cell: str | None = None
        self.last, self.origin = -np.inf, 0.0

    @classmethod
    def of(cls, table: Table, signals: list[int], options: DataOptions) -> "_Clock | None":
        free = [column for at, column in enumerate(table.columns) if at not in signals]
        named = [column for column in free if labels.names_time(column.name) or column.kind == "dates"]
        if options.time is not None:
            column = table.find(options.time)
        elif options.dt is None and (named or (0 not in signals and free[0].kind == "numbers")):
            column = (named or free)[0]
        else:
            return None
        return cls(table.columns.index(column), stated_unit(column), options)

    def read(self, cell: str, mark: Mark | None) -> float:
        if is_moment(cell):
            self.written_in = "second"
            pair = moments([self.last_cell or cell, cell], self.options.date_order)
            before, now = unwrapped(pair.seconds, pair.period).tolist()
            t = round(now if self.last_cell is None else self.last + (now - before), 9)
        else:
            t = number(cell, mark)
            if self.last_cell is None and t > CLOCK_READING:
                self.origin, self.written_in = t, self.written_in or unix_unit(t, t)
            t -= self.origin
        if t <= self.last:
            raise ValueError(f"Time must increase, but {cell.strip()} follows {self.last_cell}. Send rows in order.")
        if not np.isnan(t):
            self.last, self.last_cell = t, cell.strip()
        return float(converted(t, self.written_in, self.options.time_unit or "second") if self.written_in else t)


def _lines(stream: BinaryIO, encoding: str | None) -> Iterator[str]:
    from ftfy import guess_bytes

    buffered = stream if isinstance(stream, io.BufferedReader) else io.BufferedReader(stream)  # type: ignore[type-var]
    start = buffered.peek()
    whole_lines = start[: (start.rfind(b"\n") + 1) // 2 * 2] or start  # what has come may end within a character
    try:
        text = io.TextIOWrapper(buffered, encoding or guess_bytes(whole_lines)[1], errors="replace")
    except (LookupError, UnicodeError) as error:
        raise InputError(f"{error}. Correct `encoding`.", ("encoding",)) from None
    for line in text:
        yield line.rstrip("\n").removeprefix("\ufeff")


def _up_to_data(lines: Iterator[str]) -> list[str]:
    """The lines up to the first sample: one that is mostly values, unlike `Rate,50`."""
    head = []
    for line in lines:
        head.append(line)
        row = next(split([line], find_separator([line])))
        values, words = sum(map(is_value, row)), sum(map(is_words, row))
        if values and not is_comment(row) and values + (not is_words(row[0])) > words:
            return head
        if len(head) > ROWS_INSPECTED:
            break
    raise InputError(f"{SOURCE} has no rows of numbers. Send a header and then a row for each sample.")


def _fitted(row: Row, layout: Layout, line: int) -> Row:
    if any(map(is_value, row[layout.width :])):
        raise too_many_cells(SOURCE, line, len(row), layout.width)
    return [*row, *[""] * (layout.width - len(row))]
