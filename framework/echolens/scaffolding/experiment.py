"""A commented experiment that runs as it is, from a data file's columns."""

import math
import os
import re
import textwrap
import unicodedata
from itertools import chain, count
from pathlib import Path

import numpy as np
import yaml

from echolens.reading import DataOptions, Table, labels, read_table, select
from echolens.reading.selection import choose, signal_columns
from echolens.reading.table import Column
from echolens.reading.timing import default_time, is_time, mostly_rises, stated_unit
from echolens.recording import Recording
from echolens.scaffolding.filling import fill

COMMENT_WIDTH = 100
MOST_SPARE = 50
TAKEN = ("t", "pi", "rate", "stiffness", "damping", "rest")  # by the example in the template
AS_GIVEN = {"time_unit", "encoding", "decimal", "date_order", "sheet", "window", "dt"}


def experiment_text(data_file: Path, options: DataOptions | None = None, folder: Path = Path()) -> str:
    """The experiment for `data_file`, read with `options`, to be saved in `folder`."""
    options = options or DataOptions()
    table = read_table(data_file, options)
    guessed = options.time is None and options.dt is None and not _has_time(table)
    if guessed:
        options = options.model_copy(update={"dt": 1.0})
    elif options.dt is None and options.time_unit is None:
        own = stated_unit(default_time(table) if options.time is None else table.find(options.time))
        if own and labels.SECONDS[own] > 1:  # equations for a record in hours are written in hours
            options = options.model_copy(update={"time_unit": own})
    loaded = select(table, options)
    entries = _entries(table, options)
    settings = [(key, _quoted(value)) for key, value in options.model_dump(include=AS_GIVEN, exclude_none=True).items()]
    description = "".join(letter if letter.isprintable() else " " for letter in loaded.description)
    return fill(
        "experiment.yaml",
        description=textwrap.wrap(description, COMMENT_WIDTH),
        file=_quoted(_seen_from(folder, data_file).as_posix()),
        settings=entries.pop("time") + settings,
        guessed=guessed,
        **entries,
        **{name: f"{value:.4g}" for name, value in _example_figures(loaded.recording).items()},
    )


def _seen_from(folder: Path, file: Path) -> Path:
    """Relative, so that the two can move together, unless `file` was given in full and lies elsewhere."""
    if file.is_absolute() and not file.is_relative_to(folder.absolute()):
        return file
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve()))


def _has_time(table: Table) -> bool:
    column = default_time(table)
    return is_time(table, column) or (len(table.columns) > 1 and mostly_rises(table, column))


def _entries(table: Table, options: DataOptions) -> dict[str, list[tuple[str, str]]]:
    """The key and the column of each line under `time`, `measured` and `inputs`, and the `spare` columns."""
    axis, chosen = choose(table, options)
    taken = [*axis.columns, *chosen["measured"].values(), *chosen["inputs"].values()]
    spare = {column.name: column for column in signal_columns(table, taken, len(axis.present))[:MOST_SPARE]}
    entries = {"time": [("time", _reference(table, column)) for column in axis.columns[:1]]}
    names = list(TAKEN)
    for role, columns in ("measured", chosen["measured"]), ("inputs", chosen["inputs"]), ("spare", spare):
        entries[role] = []
        for name, column in columns.items():
            names.append(_identifier(name, names))
            entries[role].append((names[-1], _reference(table, column)))
    return entries


def _example_figures(recording: Recording) -> dict[str, float]:
    """Numbers of the right size for the commented lines, so that those run too."""
    t, y = recording.t, next(iter(recording.measured.values()))
    rest, span = float(np.nanmean(y)), t[-1] - t[0]
    cycles = 1 + np.argmax(np.abs(np.fft.rfft(np.nan_to_num(y - rest)))[1:])
    omega = 2 * np.pi * cycles / span
    return {"start": t[0], "end": t[-1], "horizon": span / 10, "stiffness": omega**2, "damping": 1 / span, "rest": rest}


def _identifier(heading: str, taken: list[str]) -> str:
    """A name that equations accept: `Déplacement (µm)` gives `Deplacement`."""
    letters = unicodedata.normalize("NFKD", labels.without_unit(heading))
    name = "_".join(re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c))))
    if not name.isidentifier() or yaml.safe_load(name) != name:
        name = "signal"
    return next(free for free in chain([name], (f"{name}_{n}" for n in count(2))) if free not in taken)


def _reference(table: Table, column: Column) -> str:
    """Its name, or its number if another column has that name too."""
    unique = table.names.count(column.name) == 1
    return _quoted(column.name) if unique else str(table.columns.index(column) + 1)


def _quoted(value: object) -> str:
    """As YAML on one line, with text in quotes so that it stays text."""
    style = '"' if isinstance(value, str) else None
    line = yaml.safe_dump([value], default_style=style, default_flow_style=True, allow_unicode=True, width=math.inf)
    return line.strip()[1:-1]
