"""Named arrays, as MAT, NumPy and HDF5 files hold them, as a table."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from echolens.errors import InputError, listed
from echolens.reading.clocks import is_time
from echolens.reading.table import Column, Table, numbered


def table_from_arrays(variables: Mapping[str, Any] | Iterable[tuple[str, Any]], source: str) -> Table:
    """The vectors among `variables`. Whatever else is there is named in the table's notes.

    A mapping gives `name.field`, and the time in it is the clock of its other fields. A list gives `name_1`,
    `name_2`, …, and so does a matrix, with time along its longer side. A `Column` keeps its unit and its clock.
    """
    columns: list[Column] = []
    skipped: list[str] = []
    for name, value in variables.items() if isinstance(variables, Mapping) else variables:
        before = len(skipped)
        found = list(_columns(name, value, skipped))
        columns += found
        if not found:
            skipped[before:] = [name]
    if not columns:
        held = f", only {listed(skipped)}" if any(skipped) else ""
        raise InputError(f"{source} holds no vector or matrix of real numbers{held}. Save the signals as such.")
    notes = (f"skipped {listed(skipped)} (not columns of real numbers)",) if skipped else ()
    return Table(source, columns, decimal=".", notes=notes)


def _columns(name: str, value: Any, skipped: list[str]) -> Iterator[Column]:
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {field: value[field] for field in value.dtype.names}
    elif isinstance(value, np.ndarray) and value.dtype.kind == "O" and not _single_values(value.flat):
        value = list(value.flat)
    if isinstance(value, Column):
        yield replace(value, name=name, aliases=(value.name, *value.aliases))
    elif isinstance(value, Mapping):
        yield from _fields(name, value, skipped)
    elif isinstance(value, list):
        yield from _items(name, value, skipped)
    elif isinstance(value, np.ndarray) and value.size > 1 and (vectors := _vectors(name, value.squeeze())):
        yield from vectors
    elif not (np.isscalar(value) or (isinstance(value, np.ndarray) and value.size < 2)):
        skipped.append(name)


def _single_values(items: Iterable[Any]) -> bool:
    return not any(isinstance(item, Mapping | list) or np.ndim(item) or item is None for item in items)


def _fields(name: str, structure: Mapping[str, Any], skipped: list[str]) -> list[Column]:
    label = structure.get("label")  # as Simulink names a signal
    columns: list[Column] = []
    clocks = []
    for field, value in structure.items():
        path = f"{name}.{field}" if name else field
        for column in _columns(path, value, skipped):
            if name and column.name == path:
                if is_time(Table(name, [column]), replace(column, name=field)):
                    clocks.append(len(columns))
                labelled = [label] if field == "values" and isinstance(label, str) and label else []
                column = replace(column, aliases=(*labelled, field, *column.aliases))
            columns.append(column)
    if len(clocks) != 1:
        return columns
    clock = columns[clocks[0]]
    return [
        c if c is clock or c.clock or len(c.cells) != len(clock.cells) else replace(c, clock=clock) for c in columns
    ]


def _items(name: str, items: list[Any], skipped: list[str]) -> Iterator[Column]:
    if all(isinstance(item, Mapping) and _single_values(item.values()) for item in items) and items[1:]:
        # A structure for each sample, as a loop in MATLAB makes.
        yield from _fields(name, {field: np.array([item[field] for item in items]) for field in items[0]}, skipped)
    elif _single_values(items):
        yield from _columns(name, np.array(items), skipped)
    else:
        for number, item in enumerate(items, 1):
            yield from _columns(f"{name}_{number}", item, skipped)


def _vectors(name: str, array: Any) -> list[Column]:
    if array.ndim == 2 and array.dtype.kind in "iufb":
        vectors = array.T if len(array) >= array.shape[1] else array
        return [Column(f"{name}_{at + 1}" if name else numbered(at), vector) for at, vector in enumerate(vectors)]
    return [Column(name or numbered(0), array)] if array.ndim == 1 and array.dtype.kind in "iufbMmOUS" else []
