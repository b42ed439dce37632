"""Which of the rows above the data are its header, and which of those hold names and which units."""

import re
from collections.abc import Sequence
from itertools import pairwise

from echolens.notation.cells import is_value, is_words
from echolens.reading import labels
from echolens.reading.rows import COMMENT, Row, cell_at, filled_width, is_comment

RULED = re.compile(r"[-=:_]{2,}")


def header_rows(above: Sequence[Row], valued: Sequence[int]) -> list[Row]:
    """The last paragraph of rows above the data that name time, or have a heading for most columns."""
    block: list[Row] = []
    for row in reversed(above):
        if is_comment(row):  # NumPy's `savetxt` writes its header as a comment
            if block and not _like_units(block[0], valued[0]):
                break
            row = _uncommented(row)
            if filled_width(row) != valued[-1] + 1:
                continue
        cells = [cell_at(row, at) for at in valued]
        if all(RULED.fullmatch(cell) for cell in cells):
            continue
        named = any(labels.names_time(below[0]) for below in block)
        wide = len(row) > valued[-1]
        spans = 2 * sum(map(bool, cells)) > len(cells) or (wide and any(map(is_words, cells[1:])))
        units = wide and not block and any(map(labels.is_unit, cells))
        channel_numbers = labels.names_time(cells[0]) and all(is_words(c) or c.isdecimal() for c in cells)
        # A heading that spans two rows leaves the cell below it empty.
        room = not cell_at(block[0], valued[0]) if block else filled_width(row) > 1
        timed = room and labels.names_time(cells[0])
        if (spans or units or timed) and ((channel_numbers and not named) or not any(map(is_value, cells))):
            block.insert(0, row)
        elif block:
            break
    return block


def _like_units(row: Row, key: int) -> bool:
    """`s, V` and `ms, whatever` are units, but `Year, Hare` are names."""
    cell = cell_at(row, key)
    timed = bool(labels.time_unit(cell)) and (not cell.istitle() or labels.time_unit_in(cell) is not None)
    return timed or all(labels.is_unit(cell) for cell in row if is_words(cell))


def roles(block: Sequence[Row], key: int) -> tuple[Row, Row, list[Row]]:
    """Which of the header's rows has the names, which the units, and the rest."""
    if not block:
        return [], [], []
    block = [block[0], *(_under(above, row, key) for above, row in pairwise(block))]

    def like_names(at: int) -> tuple[bool, bool, int, int]:
        row = block[at]
        distinct = len(set(filter(None, map(str.strip, row))))
        return not _like_units(row, key), labels.names_time(cell_at(row, key)), distinct, at

    best = max(range(len(block)), key=like_names)
    units = next((row for row in block[best + 1 :] if _like_units(row, key)), [])
    return block[best], units, [row for row in block if row is not block[best]]


def _under(above: Row, row: Row, key: int) -> Row:
    """`row`, with the headings that span it too, if it names the columns of the groups in the row `above`."""
    grouped = any(cell.strip() and not cell_at(above, at) for at, cell in enumerate(row))
    if cell_at(row, key) or not grouped or _like_units(row, key):
        return row
    return [cell_at(row, at) or cell_at(above, at) for at in range(max(len(row), len(above)))]


def _uncommented(row: Row) -> Row:
    marker = COMMENT.match(row[0])
    return [row[0][marker.end() :], *row[1:]] if marker and row[0].strip() != "#" else row
