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

from echolens.notation.dates import SECONDS
from echolens.reading import DataOptions, Table, labels, read_table, select_runs
from echolens.reading.choice import Choice, Source, choose, signal_columns
from echolens.reading.clocks import default_time, is_time, mostly_rises, named_time, own_clocks, stated_unit
from echolens.recording import Recording
from echolens.scaffolding.design import guess_design
from echolens.scaffolding.filling import fill

COMMENT_WIDTH = 100
MOST_SPARE = 50
SPARSE = 30  # times in a study's longest run: fewer say little without equations
TAKEN = ("t", "pi", "rate", "stiffness", "damping", "rest")  # by the example in the template
AS_GIVEN = {
    "time_unit",
    "encoding",
    "decimal",
    "date_order",
    "sheet",
    "reader",
    "window",
    "dt",
    "run",
    "long",
    "replicates",
}


def experiment_text(data_file: Path, options: DataOptions | None = None, folder: Path = Path()) -> str:
    """The experiment for `data_file`, read with `options`, to be saved in `folder`."""
    options = options or DataOptions()
    table = read_table(data_file, options)
    options = DataOptions.parse(guess_design(table, options) | options.model_dump(exclude_defaults=True))
    guessed = options.time is None and options.dt is None and not _has_time(table)
    if guessed:
        options = options.model_copy(update={"dt": 1.0})
    choice = choose(table, options)
    own = stated_unit(choice.time[0]) if choice.time else None
    if own and SECONDS[own] > 1 and options.time_unit is None:  # equations for a record in hours are written in hours
        options = options.model_copy(update={"time_unit": own})
    runs = select_runs([(table, options)])
    entries = _entries(choice)
    settings = [(key, _quoted(value)) for key, value in options.model_dump(include=AS_GIVEN, exclude_none=True).items()]
    description = "".join(letter if letter.isprintable() else " " for letter in runs[0].description)
    longest = max((run.recording.distinct() for run in runs), key=len)
    return fill(
        "experiment.yaml",
        description=textwrap.wrap(description, COMMENT_WIDTH),
        file=_quoted(_seen_from(folder, data_file).as_posix()),
        settings=entries.pop("time") + settings,
        guessed=guessed,
        sparse=bool(options.run or options.long or options.replicates) and len(longest) < SPARSE,
        **entries,
        **{name: f"{value:.4g}" for name, value in _example_figures(longest).items()},
    )


def _seen_from(folder: Path, file: Path) -> Path:
    """Relative, so that the two can move together, unless `file` was given in full and lies elsewhere."""
    if file.is_absolute() and not file.is_relative_to(folder.absolute()):
        return file
    return Path(os.path.relpath(file.parent.resolve() / file.name, folder.resolve()))


def _has_time(table: Table) -> bool:
    column = default_time(table)
    return (
        bool(named_time([column]) and table.columns[1:] and column.name != "T")
        or is_time(table, column)
        or (len(table.columns) > 1 and mostly_rises(table, column))
    )


def _entries(choice: Choice) -> dict[str, list[tuple[str, str]]]:
    """The key and the column of each line under `time` and each role, and the `spare` columns."""
    table, clocks = choice.table, [clock for clock in dict.fromkeys(choice.clocks.values()) if clock]
    spare = signal_columns(table, choice.used, len(clocks[0].cells) if clocks else None)[:MOST_SPARE]
    # Where signals have clocks of their own, to name one would impose it on the spare columns too.
    named = [clock for clock in clocks[:1] if clock in table.columns and not own_clocks(table, default_time(table))]
    entries = {"time": [("time", _quoted(table.reference(clock))) for clock in named]}
    roles = {role: choice.named(role) for role in ("measured", "inputs", "conditions")}
    names = list(TAKEN)
    for role, sources in (roles | {"spare": {column.name: Source(column.name, column) for column in spare}}).items():
        entries[role] = []
        for name, source in sources.items():
            names.append(identifier(name, names))
            place = table.reference(source.column) if source.rows is None else source.heading
            entries[role].append((names[-1], _quoted(str(place) if role == "conditions" else place)))
    return entries


def _example_figures(recording: Recording) -> dict[str, float]:
    """Numbers of the right size for the commented lines, so that those run too."""
    t, y = recording.t, next(iter(recording.measured.values()))
    rest, span = float(np.nanmean(y)), t[-1] - t[0] or 1.0
    cycles = int(np.argmax(np.abs(np.fft.rfft(np.nan_to_num(y - rest))))) or 1
    omega = 2 * np.pi * cycles / span
    return {"start": t[0], "end": t[-1], "horizon": span / 10, "stiffness": omega**2, "damping": 1 / span, "rest": rest}


def identifier(heading: str, taken: list[str]) -> str:
    """A name that equations accept: `Déplacement (µm)` gives `Deplacement`."""
    letters = unicodedata.normalize("NFKD", labels.without_unit(heading))
    name = "_".join(re.findall(r"[^\W_]+", "".join(c for c in letters if not unicodedata.combining(c))))
    if not name.isidentifier() or yaml.safe_load(name) != name:
        name = "signal"
    return next(free for free in chain([name], (f"{name}_{n}" for n in count(2))) if free not in taken)


def _quoted(value: object) -> str:
    """As YAML on one line, with text in quotes so that it stays text."""
    style = '"' if isinstance(value, str) else None
    line = yaml.safe_dump([value], default_style=style, default_flow_style=True, allow_unicode=True, width=math.inf)
    return line.strip()[1:-1]
