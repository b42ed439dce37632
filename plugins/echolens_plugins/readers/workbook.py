"""Excel and OpenDocument workbooks."""

import io
import re
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any, Literal

from echolens import InputError, Reader, Table, check_size, table_from_rows, unknown
from echolens_plugins.readers.archives import members

OLD_EXCEL = b"\xd0\xcf\x11\xe0"
MAIN_PARTS = {"xl/workbook.xml", "xl/workbook.bin", "content.xml"}
LATEST_EPOCH = 1904
LIKE_NUMBER = re.compile(r"\s*[-+−]?[.,]?\d")


class Workbook(Reader):
    """Workbooks in xlsx, xlsb, xls and ods. A formula gives the value that was saved with it."""

    priority = -1

    class Options(Reader.Options):
        sheet: str | None = None
        """By default the visible sheet with the most rows of numbers."""
        decimal: Literal[".", ","] | None = None
        """The decimal mark of numbers that were saved as text."""

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(OLD_EXCEL) or not MAIN_PARTS.isdisjoint(members(path, start))

    def read(self, path: Path) -> Table:
        from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

        content = path.read_bytes()
        parts = members(path, content)
        check_size(path, sum(parts.values()))
        try:
            book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        except PasswordError:
            raise InputError(f"{path.name} is protected by a password. Save it without one.", ("file",)) from None
        sheets = {about.name: about for about in book.sheets_metadata if about.typ == SheetTypeEnum.WorkSheet}
        title, notes = self.options.sheet, []
        if title is None:
            counts = {name: _rows_of_numbers(book, name) for name in sheets}
            shown = [name for name in sheets if counts[name] and sheets[name].visible == SheetVisibleEnum.Visible]
            title = max(shown or sheets, key=counts.__getitem__)
            if others := [repr(name) for name in sheets if counts[name] and name != title]:
                notes.append(f"other sheets with numbers, which `sheet` can name: {', '.join(others)}")
        elif title not in sheets:
            raise InputError(f"{path.name}: {unknown('sheet', title, sheets)}", ("sheet",))
        sheet = book.get_sheet_by_name(title, load_merged_cells="content.xml" not in parts)
        rows = sheet.to_python(skip_empty_area=False)
        serials = rows
        if "xl/styles.xml" in parts and any(isinstance(cell, date | time | timedelta) for row in rows for cell in row):
            unstyled = CalamineWorkbook.from_filelike(_without_styles(content))
            serials = unstyled.get_sheet_by_name(title, load_merged_cells=False).to_python(skip_empty_area=False)
        clocks = [any(isinstance(cell, time) for cell in column) for column in zip(*rows, strict=True)]
        texts = [list(map(_text, row, numbers, clocks)) for row, numbers in zip(rows, serials, strict=True)]
        for (top, left), (bottom, _) in [] if "content.xml" in parts else sheet.merged_cell_ranges:
            for row in texts[top + 1 : bottom + 1]:  # a merged cell holds for each of its rows
                row[left : left + 1] = texts[top][left : left + 1]
        source = f"{path.name} (sheet {title})" if len(sheets) > 1 else path.name
        table = table_from_rows([row if any(row) else [] for row in texts], source, self.options.decimal)
        return replace(table, notes=(*table.notes, *notes))


def _rows_of_numbers(book: Any, name: str) -> int:
    rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    return sum(any(not isinstance(cell, str) or LIKE_NUMBER.match(cell) for cell in row) for row in rows)


def _without_styles(content: bytes) -> io.BytesIO:
    """A copy in which dates are plain day numbers. As dates, calamine and openpyxl round them to milliseconds."""
    from zipfile import ZipFile

    copy = io.BytesIO()
    with ZipFile(io.BytesIO(content)) as source, ZipFile(copy, "w") as target:
        for name in set(source.namelist()) - {"xl/styles.xml"}:
            target.writestr(name, source.read(name))
    copy.seek(0)
    return copy


def _text(cell: Any, serial: Any, among_clocks: bool) -> str:
    """The cell as a text file would have it, so that both are read alike. `serial` may be its day number."""
    if isinstance(cell, float):  # with an exponent, it is never taken for thousands, as 1.234 could be
        return f"{cell:.0f}" if cell.is_integer() else f"{cell:.16e}"
    if not isinstance(cell, date | time | timedelta):
        return str(cell)
    days = serial if isinstance(serial, float | int) else None
    if isinstance(cell, timedelta):
        return _clock(cell if days is None else timedelta(days))
    moment = cell if isinstance(cell, datetime | time) else datetime.combine(cell, time())
    # A clock that is filled down past midnight becomes a date just after the epoch.
    if isinstance(moment, time) or (among_clocks and moment.year <= LATEST_EPOCH):
        return str(moment).rpartition(" ")[2] if days is None else _clock(timedelta(days % 1))
    if days is not None:
        # Excel's fifteen digits resolve 10 µs of a date.
        lost = round(days % 1 * 86_400_000_000, -1) - (moment - datetime.combine(moment, time())) // moment.resolution
        moment += timedelta(microseconds=(lost + 1000) % 86_400_000_000 - 1000)
    return str(moment).removesuffix(" 00:00:00")


def _clock(duration: timedelta) -> str:
    minutes, seconds = divmod(abs(duration).total_seconds(), 60)
    return f"{'-' * (duration.days < 0)}{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:09.6f}"
