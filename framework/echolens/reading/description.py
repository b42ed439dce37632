"""Telling the user what was read, and what was skipped or assumed."""

import numpy as np

from echolens.errors import MOST_NAMES_LISTED
from echolens.reading.table import Column, Table
from echolens.reading.timing import TimeAxis
from echolens.recording import Recording


def describe(table: Table, axis: TimeAxis, chosen: dict[str, dict[str, Column]], recording: Recording) -> str:
    unit = {None: "", "second": " s"}.get(axis.unit, f" {axis.unit}{'' if recording.dt == 1 else 's'}")
    spacing = "every" if recording.uniform else "unevenly spaced, typically every"
    rows = f"{len(recording):,}" + (f" of {len(axis.t):,}" if len(recording) < len(axis.t) else "")
    roles = [f"time from {' and '.join(repr(c.name) for c in axis.columns)}"] if axis.columns else []
    for role, columns in chosen.items():
        pairs = [repr(c.name) if name == c.name else f"{name} from {c.name!r}" for name, c in columns.items()]
        roles += [f"{role} {_listed(pairs)}"] if pairs else []
    used = [*axis.columns, *(column for columns in chosen.values() for column in columns.values())]
    unused = [repr(column.name) for column in table.columns if column not in used]
    gaps = {name: np.isnan(values).sum() for name, values in (recording.measured | recording.inputs).items()}
    missing = [f"{count:,} of {name}" for name, count in gaps.items() if count]
    notes = [
        *([f"not used: {_listed(unused)}"] if unused else []),
        *([f"missing samples: {_listed(missing)}"] if missing else []),
        *table.notes,
        *axis.notes,
    ]
    read = f"Read {rows} rows of {table.source}, {spacing} {recording.dt:.6g}{unit}: {'; '.join(roles)}."
    return " ".join([read, *(f"{note[0].upper()}{note[1:]}." for note in notes)])


def _listed(names: list[str]) -> str:
    more = len(names) - MOST_NAMES_LISTED
    return ", ".join(names[:MOST_NAMES_LISTED]) + (f" and {more:,} more" if more > 0 else "")
