"""Telling the user what was read, and what was skipped or assumed."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from echolens.errors import listed
from echolens.reading.choice import SIGNALS
from echolens.reading.runs import Study
from echolens.reading.table import counted
from echolens.recording import Recording


def describe(study: Study, recordings: Sequence[Recording]) -> str:
    choice, [first, *_] = study.choice, recordings
    kept, whole = sum(map(len, recordings)), sum(len(run.t) for run in study.runs)
    rows = f"{kept:,}" + (f" of {whole:,}" if kept < whole else "")
    shape = ""
    if choice.run:
        columns = " and ".join(repr(column.name) for column in choice.run)
        shape = f", in {counted(len(recordings), 'run')} by {columns} ({listed(run.label for run in recordings)})"
    elif first.t[-1] > first.t[0]:
        unit = {None: "", "second": " s"}.get(first.time_unit, f" {first.time_unit}{'' if first.dt == 1 else 's'}")
        shape = f", {'every' if first.uniform else 'unevenly spaced, typically every'} {first.dt:.6g}{unit}"
    clocks = dict.fromkeys(repr(column.name) for column in choice.time)
    roles = [f"time from {' and '.join(clocks)}"] if clocks else []
    for role in *SIGNALS, "noise", "conditions":
        headings = {name: source.heading for name, source in choice.named(role).items()}
        pairs = [repr(name) if name == heading else f"{name} from {heading!r}" for name, heading in headings.items()]
        if role == "conditions":
            pairs += [f"{name} = {value:g}" for name, value in first.conditions.items() if name not in headings]
        roles += [f"{role} {listed(pairs)}"] if pairs else []
    read = f"Read {rows} rows of {choice.table.source}{shape}: {'; '.join(roles)}."
    notes = [*_omissions(study, recordings), *choice.table.notes, *_timing(study, recordings), *study.notes]
    return " ".join([read, *(f"{note[0].upper()}{note[1:]}." for note in dict.fromkeys(notes))])


def _omissions(study: Study, recordings: Sequence[Recording]) -> Iterator[str]:
    choice = study.choice
    clocks = {column.clock for column in choice.table.columns}
    unused = [name for name, source in choice.names.items() if source not in choice.sources.values()]
    unused += [column.name for column in choice.unused if column not in clocks]
    if unused:
        yield f"not used: {listed(map(repr, unused))}"
    if absent := [name for role, name in choice.absent if role == "measured"]:
        yield f"not in this file: {listed(absent)}"
    gaps: Counter[str] = Counter()
    for recording in recordings:
        gaps.update({name: np.isnan(values).sum() for name, values in (recording.measured | recording.inputs).items()})
    if missing := [f"{count:,} of {name}" for name, count in gaps.items() if count]:
        yield f"missing samples: {listed(missing)}"
    for name in choice.named("measured"):
        if lacking := sum(name not in recording.measured for recording in recordings):
            yield f"no sample of {name} in {counted(lacking, 'run')}"


def _timing(study: Study, recordings: Sequence[Recording]) -> Iterator[str]:
    if not study.stamps and not study.choice.options.dt:
        yield "with no time column and no `dt`, time counts samples"
    if len(study.stamps) > 1:
        yield "each signal has the times of its own clock"
    for stamps in study.stamps.values():
        yield from stamps.notes
        if untimed := int(np.isnan(stamps.values).sum()):
            yield f"skipped {counted(untimed, 'row')} without a time"
        if stamps.written_in not in (None, study.time_unit) and stamps.columns[0].kind != "dates":
            yield f"time was converted from {stamps.written_in}s to {study.time_unit}s"
    repeated = stepped = 0
    for recording in recordings:
        same = np.flatnonzero(np.diff(recording.t) == 0)
        step = np.full(len(same), False)
        for values in recording.inputs.values():
            step |= np.abs(values[same + 1] - values[same]) > 0
        stepped += len(set(recording.t[same[step]]))
        repeated += len(set(recording.t[same[~step]]))
    if repeated:
        yield f"several rows at {counted(repeated, 'time')} were taken for replicates"
    if stepped:
        yield f"an input steps between the rows at {counted(stepped, 'repeated time')}"
