"""LabVIEW measurement files (`.lvm`)."""

import re
from dataclasses import replace

import numpy as np

from echolens.errors import InputError
from echolens.reading.cells import number
from echolens.reading.table import Column, Table
from echolens.reading.text import text_table

SIGNATURE = "LabVIEW Measurement"
SEGMENT_HEADER = re.compile(r"^(?:[\t,]*\n)?Channels\b(?:.*\n){1,200}?X_Value.*", re.MULTILINE)


def labview_table(text: str, source: str) -> Table:
    """The channels, with time from `X0` and `Delta_X` where the file saved no column for it."""
    separator = "," if re.search(r"^Separator,", text, re.MULTILINE) else "\t"
    first = SEGMENT_HEADER.search(text)
    if first is None:
        raise InputError(f"{source} ends before its data, which follows a line X_Value. Export it again.")
    header = {key: values for key, *values in (line.split(separator) for line in first[0].split("\n"))}
    # Other lines of header are blanked, not removed, so that messages give the file's own line numbers.
    body, later = SEGMENT_HEADER.subn(lambda found: "\n" * found[0].count("\n"), text[first.end() :])
    above = "\n" * text.count("\n", 0, first.end())
    table = text_table(above + separator.join(["X_Value", *header["X_Value"]]) + body, source, separator)
    clock, *others = table.columns
    channels = [column for column in others if column.name not in ("X_Value", "Comment")]
    if clock.kind == "nothing" and "Delta_X" in header:
        start = number(header.get("X0", ["0"])[0], table.decimal)
        clock = Column(clock.name, start + _interval(header["Delta_X"][0]) * np.arange(len(clock.cells)))
    notes = (f"joined {later + 1} segments end to end",) if later else ()
    return replace(table, columns=[replace(clock, unit="s"), *channels], notes=table.notes + notes)


def _interval(cell: str) -> float:
    """`Delta_X` has six decimals, so 1024 Hz is written 0.000977. Undo that if just one whole rate fits."""
    written, rounding = number(cell, None if "." in cell else ","), 5e-7
    if written <= rounding or len(cell.strip()) != len("0.000977"):
        return written
    slowest, fastest = np.ceil(1 / (written + rounding)), np.floor(1 / (written - rounding))
    return float(1 / slowest) if slowest == fastest else written
