"""A saved model on new data: a file at once, or a stream a row at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import isnan
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from echolens import storage
from echolens.errors import InputError, unknown
from echolens.estimates import Estimates, Prediction
from echolens.experiments.contents import Contents
from echolens.experiments.outcome import Outcome
from echolens.experiments.scoring import scores
from echolens.experiments.tables import csv_line
from echolens.interfaces.model import CausalModel, ForecastingModel, ModelStream
from echolens.reading import DataOptions, Loaded, Table, read_table, select_runs, stream_rows
from echolens.reading.categories import categories
from echolens.reading.clocks import default_time
from echolens.reading.options import Deviations, by_name
from echolens.recording import Recording
from echolens.results import side_by_side, stacked, worst

ROWS_TO_KNOW_THE_RATE = 32
MOST_RUNS_SHOWN = 8


@dataclass(frozen=True)
class Application:
    """A model, and where its signals are to be found."""

    model: CausalModel | ForecastingModel
    options: DataOptions
    columns: Mapping[str, tuple[str, ...]]
    """Each signal's column: as the user says, or else as when it was fitted, or else its own name."""
    fitted: DataOptions
    """How the data that it was fitted on were read."""

    @classmethod
    def of(
        cls, path: Path, kind: str | None, method: str | None, columns: Mapping[str, str], settings: Mapping[str, Any]
    ) -> Self:
        model, source = storage.read(path, kind)
        if not isinstance(model, CausalModel | ForecastingModel):
            fix = "Choose another with --kind, or open it in Python with echolens.load."
            raise InputError(f"A model of the kind {model.kind!r} cannot be applied to a file. {fix}")
        if method and isinstance(model, ForecastingModel):
            raise InputError("A forecaster has one method only. Leave out --method.")
        signals = list(model.reads)
        if isinstance(model, CausalModel):
            model = model.using(method) if method else model
            signals = [*model.reads, *(model.gives if model.simulates else ())]
        fitted = DataOptions.parse(source or {})
        places: dict[str, tuple[str, ...]] = {name: (name,) for name in signals}
        for section in fitted.measured, fitted.inputs:
            if isinstance(section, dict):
                places |= {name: (str(column), name) for name, column in section.items()}
        for name, column in columns.items():
            if name not in signals:
                raise InputError(f"--column: {unknown('signal', name, signals)}")
            places[name] = (column,)
        clock = {} if settings.keys() & {"time", "dt"} else {"dt": fitted.dt}
        options = DataOptions.parse({"time_unit": fitted.time_unit, **clock, **settings})
        return cls(model, options, places, fitted)

    def on_file(self, path: Path, ahead: Mapping[str, Any]) -> Outcome:
        """`ahead` holds the `horizon` and the future `inputs`, if the user gave them."""
        model = self.model
        if ahead and not isinstance(model, ForecastingModel):
            raise InputError("--horizon and --future are for a forecaster. Choose one with --kind, or leave them out.")
        table = read_table(path, self.options)
        loaded = select_runs([(table, self._reading(table))])
        if isinstance(model, ForecastingModel):
            return _forecast(path.stem, model, loaded[-1], ahead)
        recordings = [run.recording.distinct() if model.simulates else run.recording for run in loaded]
        runs = [model.apply(_driving(model, run) if model.simulates else run) for run in recordings]
        truth = [(run.t, run.measured if model.simulates else {}) for run in recordings]
        whole, contents = _joined(runs), Contents(tables={model.table: stacked([run.columns() for run in runs])})
        each = {f"Run {run.label}": found for run, found in zip(recordings[:MOST_RUNS_SHOWN], runs, strict=False)}
        return Outcome(
            name=path.stem,
            verdict=whole.verdict,
            warnings=(*whole.warnings, *contents.renamed_columns()),
            descriptions=[loaded[0].description],
            sections={"apply": whole.summary() | scores([Prediction(run.t, run.states) for run in runs], truth)},
            steps={"apply": whole},
            shown=each if runs[1:] else {"The model on this recording": whole},
            main=whole,
            truth=() if runs[1:] else truth,
            contents=contents,
        )

    @property
    def causal(self) -> CausalModel:
        if not isinstance(self.model, CausalModel):
            raise InputError("A forecaster continues a whole record, and cannot answer a stream. Give it a file.")
        return self.model

    def lines(self, source: BinaryIO, stream: ModelStream) -> Iterator[str]:
        """The header, and then a line of `stream`'s estimates for each row of `source`, as it arrives."""
        model = self.causal
        yield csv_line(side_by_side({"t": None}, dict.fromkeys(model.answers)))
        names, interval = model.reads, self.options.dt or model.dt
        first_times, conditions = [], self._stated_conditions()
        rows = stream_rows(source, [self.columns[name] for name in names], self.options)
        for count, (stamp, values) in enumerate(rows):
            t = count * interval if stamp is None else stamp
            if count < ROWS_TO_KNOW_THE_RATE:
                first_times.append(t)
            elif count == ROWS_TO_KNOW_THE_RATE:
                model.check_intervals(np.diff(first_times))
            estimates = stream.step(dict(zip(names, values, strict=True), **conditions), t)
            yield ",".join(["" if isnan(value) else repr(value) for value in (t, *estimates.values())]) + "\n"

    def _reading(self, table: Table) -> DataOptions:
        """Split into runs and read as a long table like the fitted data, if `table` has the columns for that."""
        run, long = self.fitted.run, self.fitted.long
        columns = {name: place for name, place in by_name(self.fitted.conditions).items() if _headed(table, [place])}
        noise = {
            name: kind
            for name, kind in self.fitted.noise.items()
            if isinstance(kind, Deviations) and name in self.model.reads and _headed(table, [kind.column])
        }
        layout: dict[str, Any] = {"conditions": columns | by_name(self.options.conditions), "noise": noise}
        if self.options.run is None and _headed(table, run if isinstance(run, list) else [run]):
            layout["run"] = run
        if long and _headed(table, [long.names, long.values]):
            names = categories(table.find(long.names))[0]
            rows = {name: at for name, places in self.columns.items() for at in places[::-1] if at in names}
            beside = {name: self._place(table, name) for name in self.model.reads if name not in rows}
            layout |= {"long": long, "measured": rows or None, "inputs": beside, **self._clock(table, [])}
        else:
            measured = {name: place for name in self.columns if (place := self._place(table, name))}
            layout |= {"measured": measured or None, **self._clock(table, list(measured.values()))}
        return self.options.model_copy(update=layout)

    def _stated_conditions(self) -> dict[str, float]:
        """A stream takes them as numbers."""
        stated = by_name(self.options.conditions)
        for name in (name for name, value in stated.items() if isinstance(value, str)):
            raise InputError(f"A stream cannot read a condition from a column. Give --condition {name}=NUMBER.")
        return {name: float(value) for name, value in stated.items()}

    def _place(self, table: Table, name: str) -> int | None:
        """The number of a signal's column. The outputs of a model that simulates need not be there."""
        try:
            return table.columns.index(table.find(*self.columns[name])) + 1
        except InputError as error:
            if name in self.model.reads:
                fix = f"The model needs the signal {name!r}. Say where it is with --column {name}=COLUMN."
                raise InputError(f"{error} {fix}") from None
            return None

    def _clock(self, table: Table, signals: list[int]) -> dict[str, Any]:
        """The time column that was fitted on, or the model's interval for a file of signals alone."""
        if self.options.time is not None or self.options.dt is not None:
            return {}
        if self.fitted.time in table.names:
            return {"time": self.fitted.time}
        return {"dt": self.model.dt} if table.columns.index(default_time(table)) + 1 in signals else {}


def _driving(model: CausalModel, recording: Recording) -> Recording:
    """The inputs alone, in their role."""
    inputs = {name: y for name, y in (recording.measured | recording.inputs).items() if name in model.reads}
    return recording.replace(measured=dict.fromkeys(model.gives, np.zeros(len(recording))), inputs=inputs)


def _forecast(name: str, model: ForecastingModel, run: Loaded, ahead: Mapping[str, Any]) -> Outcome:
    found = model.forecast(run.recording, **ahead)
    return Outcome(
        name=name,
        verdict=found.verdict,
        warnings=found.warnings,
        descriptions=[run.description],
        sections={"apply": found.summary()},
        steps={"apply": found},
        shown={"The forecast from this recording": found},
        main=found,
        truth=(),
        contents=Contents(tables={model.table: found.columns()}),
    )


def _headed(table: Table, columns: Sequence[str | float | None]) -> bool:
    """Whether it has all these headings. A column's number says nothing about another file."""
    return all(isinstance(name, str) and table.has(name) for name in columns)


def _joined(runs: Sequence[Estimates]) -> Estimates:
    if not runs[1:]:
        return runs[0]
    return replace(
        runs[0],
        t=np.concatenate([run.t for run in runs]),
        states={name: np.concatenate([run[name] for run in runs]) for name in runs[0]},
        sd={name: np.concatenate([run.sd[name] for run in runs]) for name in runs[0].sd},
        outside=np.concatenate([run.outside for run in runs]),
        verdict=worst(run.verdict for run in runs),
        warnings=tuple(dict.fromkeys(warning for run in runs for warning in run.warnings)),
    )
