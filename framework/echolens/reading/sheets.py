"""Excel workbooks."""

import warnings
from contextlib import closing
from datetime import timedelta
from itertools import chain, islice
from pathlib import Path

from echolens.errors import InputError, unknown
from echolens.reading.cells import is_value
from echolens.reading.layout import ROWS_INSPECTED, find_layout, from_rows
from echolens.reading.table import Table


def sheet_table(path: Path, sheet: str | None) -> Table:
    """The table on `sheet`, or else on the sheet with the most rows of numbers."""
    from openpyxl import load_workbook

    with (
        warnings.catch_warnings(action="ignore"),  # of styles that openpyxl drops, none of which is data
        path.open("rb") as file,
        closing(load_workbook(file, read_only=True, data_only=True)) as book,
    ):
        rows = {}
        for page in book.worksheets:
            page.reset_dimensions()  # some writers state a wrong size
            rows[page.title] = map(_row, page.iter_rows(values_only=True))
        if sheet is not None and sheet not in rows:
            raise InputError(f"{path.name}: {unknown('sheet', sheet, rows)}", ("sheet",))
        heads = {title: list(islice(rows[title], ROWS_INSPECTED)) for title in ([sheet] if sheet else rows)}
        title = max(heads, key=lambda title: sum(any(map(is_value, row)) for row in heads[title]))
        source = f"{path.name} (sheet {title})" if len(rows) > 1 else path.name
        layout = find_layout(heads[title], source)
        body = chain(heads[title][layout.start :], rows[title])
        return from_rows(layout, enumerate(body, layout.start + 1), source)


def _row(cells: tuple[object, ...]) -> list[str]:
    return [] if all(cell is None for cell in cells) else [_text(cell) for cell in cells]


def _text(cell: object) -> str:
    """The cell as a text file would have it, so that both are read alike."""
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
    if isinstance(cell, float):
        return f"{cell:.16e}"  # never to be taken for thousands, as 1.234 could be
    return "" if cell is None else str(cell)
