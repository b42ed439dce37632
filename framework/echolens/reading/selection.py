"""From tables and the keys of `data` to recordings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens.arrays import Floats
from echolens.errors import InputError, listed, under, unknown
from echolens.notation.cells import CellError
from echolens.reading.choice import choose
from echolens.reading.description import describe
from echolens.reading.options import DataOptions, Deviations, by_name
from echolens.reading.repeats import copies, has_replicates
from echolens.reading.runs import Run, Study
from echolens.reading.table import Table, counted
from echolens.recording import EVEN_WITHIN, FEWEST_SAMPLES, Recording, impossible_sample


@dataclass(frozen=True, eq=False)
class Loaded:
    """One run."""

    recording: Recording
    truth: dict[str, Floats]
    description: str
    """What was read from its table, and anything skipped. Only a table's first run has it."""
    time: str | None
    """The time column's name, if there is one."""


def select_runs(tables: Sequence[tuple[Table, DataOptions]]) -> list[Loaded]:
    """The runs of one study, table by table. Each may lack some of the measured signals."""
    studies = [Study(choose(table, options)) for table, options in tables]
    for key, error in studies[0].choice.absent.items():
        if all(key in study.choice.absent for study in studies):
            raise error
    if len(units := {study.time_unit for study in studies} - {None}) > 1:
        both = " and ".join(sorted(f"{unit}s" for unit in units))
        raise InputError(f"The files give time in {both}. State each unit in brackets, as in `Time (h)`.", ("file",))
    alone = len(studies) == 1 and not studies[0].choice.run
    windowed = [[_windowed(study, run, alone) for run in study.runs] for study in studies]
    replicated = [has_replicates(study, run) for study, runs in zip(studies, windowed, strict=True) for run in runs]
    loaded = []
    for study, runs, name in zip(studies, windowed, _names([table for table, _ in tables]), strict=True):
        if not any(replicated):  # where no replicate differs from the others, a row was logged twice
            before = sum(len(run.t) for run in runs)
            runs = [run.take(~copies(study, run)) for run in runs]
            if dropped := before - sum(len(run.t) for run in runs):
                study.notes[f"skipped {counted(dropped, 'row')} that only repeated the row before"] = None
        loaded += _loaded(study, runs, name)
    if alone and len(loaded[0].recording) < FEWEST_SAMPLES:
        raise InputError(f"{tables[0][0].source} has fewer than two different rows. Check the file.", ("file",))
    _check_every_signal(studies, loaded)
    return loaded


def within(t: Floats, window: list[float | None] | None, fewest: int = FEWEST_SAMPLES) -> NDArray[np.bool_]:
    """Which of the times `t` lie in the half-open `window`."""
    if not len(t) or window is None:
        return np.full(len(t), True)
    low, high = -np.inf if window[0] is None else window[0], np.inf if window[1] is None else window[1]
    steps = np.diff(t)
    # 0.1 × 3 is on the edge 0.3, on whichever side it rounds.
    nudged = t + EVEN_WITHIN * steps[steps > 0].min() if steps.any() else t
    inside: NDArray[np.bool_] = (low <= nudged) & (nudged < high)
    if inside.sum() < fewest:
        raise InputError(
            f"The window [{low:g}, {high:g}) holds {inside.sum()} samples. "
            f"Choose one within the recording, which runs from {t[0]:g} to {t[-1]:g}.",
            ("window",),
        )
    return inside


def _names(tables: list[Table]) -> list[str]:
    """What each table adds to the labels of its runs: its name without the extension, if that tells it apart."""
    if len(tables) == 1:
        return [""]
    stems = [PurePath(table.source).stem for table in tables]
    return stems if len(set(stems)) == len(stems) else [f"{stem} ({at})" for at, stem in enumerate(stems, 1)]


def _windowed(study: Study, run: Run, alone: bool) -> Run:
    """Among several, a run may have a single row or none."""
    if alone and len(run.t) < FEWEST_SAMPLES and (time := study.choice.time):
        raise InputError(
            f"{study.choice.table.source}: the time column {time[0].name!r} has fewer than two values. "
            "Check the file, name another column as `time`, or give `dt`.",
            ("time",),
        )
    return run.take(within(run.t, study.choice.options.window, FEWEST_SAMPLES * alone))


def _loaded(study: Study, runs: list[Run], name: str) -> list[Loaded]:
    """The runs of one table that measure something."""
    choice = study.choice
    time = choice.time[0].name if choice.time else None
    found, empty = [], []
    for run in runs:
        if recording := _recording(study, run, f"{name} {run.label}".strip()):
            truth = {name: study.values(("truth", name), run.rows["truth", name]) for name in choice.named("truth")}
            found.append(Loaded(recording, truth, "", time))
        else:
            empty.append(repr(run.label))
    if not found:
        raise _empty(study, "measured", next(iter(choice.named("measured"))))
    if empty:
        study.notes[f"skipped the runs that have no sample: {listed(empty)}"] = None
    return [replace(found[0], description=describe(study, [run.recording for run in found])), *found[1:]]


def _recording(study: Study, run: Run, label: str) -> Recording | None:
    choice, options = study.choice, study.choice.options
    measured, inputs = (
        {name: study.values((role, name), run.rows[role, name]) for name in choice.named(role)}
        for role in ("measured", "inputs")
    )
    signals = [*(by_name(options.measured) or measured), *inputs]
    measured = {name: values for name, values in measured.items() if not np.isnan(values).all()}
    if not measured:
        return None
    for name in (name for name, values in inputs.items() if np.isnan(values).all()):
        raise _empty(study, "inputs", name, run.label)
    noise: dict[str, ArrayLike] = {}
    for name, given in options.noise.items():
        key = ("noise", name)
        if name not in signals:
            raise InputError(unknown("measured signal or input", name, signals), key)
        if name in inputs:
            noise[name] = given if isinstance(given, float | str) else ()
        elif name in measured:
            rows = run.rows["measured", name]
            if isinstance(given, Deviations) and key not in choice.sources:
                raise choice.absent[key]
            noise[name] = kind = study.values(key, run.rows.get(key, rows)) if isinstance(given, Deviations) else given
            if not isinstance(kind, float) and (fault := impossible_sample(measured[name], kind)):
                with under(*key), choice.table.blaming(choice.sources["measured", name].column):
                    raise CellError(rows[fault[0]], fault[1])
    return Recording(
        run.t,
        measured,
        inputs,
        noise,
        hold=options.hold,
        outliers=options.outliers,
        conditions=run.conditions,
        label=label,
        time_unit=study.time_unit,
        windowed=study.choice.options.window is not None,
    )


def _check_every_signal(studies: list[Study], loaded: list[Loaded]) -> None:
    """What the user named must have a sample in some run."""
    filled = {("measured", name) for run in loaded for name in run.recording.measured}
    filled |= {("truth", name) for run in loaded for name, values in run.truth.items() if not np.isnan(values).all()}
    for study in studies:
        for role, name in study.choice.sources:
            if role in ("measured", "truth") and getattr(study.choice.options, role) and (role, name) not in filled:
                raise _empty(study, role, name)


def _empty(study: Study, role: str, name: str, run: str = "") -> InputError:
    choice = study.choice
    where = (f" in the run {run!r}" if run else "") + (" within the window" if choice.options.window else "")
    heading = choice.sources[role, name].heading
    fix = "Fill it in" if run else "Choose another"
    return InputError(f"{choice.table.source}: the column {heading!r} is empty{where}. {fix}.", (role, name))
