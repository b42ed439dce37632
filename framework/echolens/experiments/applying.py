"""A saved model on new data: a file at once, or a stream a row at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from echolens import storage
from echolens.errors import InputError, unknown
from echolens.estimates import Prediction
from echolens.experiments.contents import Contents
from echolens.experiments.outcome import Outcome
from echolens.experiments.scoring import scores
from echolens.experiments.tables import csv_line
from echolens.interfaces.model import CausalModel, ModelStream
from echolens.reading import DataOptions, Table, read_table, select, stream_rows
from echolens.reading.clocks import default_time
from echolens.recording import Recording
from echolens.results import side_by_side

ROWS_TO_KNOW_THE_RATE = 32


@dataclass(frozen=True)
class Application:
    """A model, and where its signals are to be found."""

    model: CausalModel
    options: DataOptions
    columns: Mapping[str, tuple[str, ...]]
    """Each signal's column: as the user says, or else as when it was fitted, or else its own name."""
    fitted_time: str | int | None

    @classmethod
    def of(cls, path: Path, kind: str | None, columns: Mapping[str, str], settings: Mapping[str, Any]) -> Self:
        model, source = storage.read(path, kind)
        if not isinstance(model, CausalModel):
            fix = "Choose another with --kind, or open it in Python with echolens.load."
            raise InputError(f"A model of the kind {model.kind!r} cannot be applied to a file. {fix}")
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
        return cls(model, options, places, fitted.time)

    def on_file(self, path: Path) -> Outcome:
        options = self.options
        table = read_table(path, options)
        measured = {name: place for name in self.columns if (place := self._place(table, name))}
        chosen = {"measured": measured or None, **self._clock(table, list(measured.values()))}
        loaded = select(table, options.model_copy(update=chosen))
        recording = loaded.recording.distinct() if self.model.simulates else loaded.recording
        estimates = self.model.apply(self._driving(recording) if self.model.simulates else recording)
        truth = [(recording.t, recording.measured if self.model.simulates else {})]
        contents = Contents(tables={self.model.table: estimates.columns()})
        return Outcome(
            name=path.stem,
            verdict=estimates.verdict,
            warnings=(*estimates.warnings, *contents.renamed_columns()),
            descriptions=[loaded.description],
            sections={"apply": estimates.summary() | scores([Prediction(estimates.t, estimates.states)], truth)},
            steps={"apply": estimates},
            shown={"The model on this recording": estimates},
            main=estimates,
            truth=truth,
            contents=contents,
        )

    def lines(self, source: BinaryIO, stream: ModelStream) -> Iterator[str]:
        """The header, and then a line of `stream`'s estimates for each row of `source`, as it arrives."""
        yield csv_line(side_by_side({"t": None}, dict.fromkeys(self.model.gives)))
        names, interval = self.model.reads, self.options.dt or self.model.dt
        first_times = []
        rows = stream_rows(source, [self.columns[name] for name in names], self.options)
        for count, (stamp, values) in enumerate(rows):
            t = count * interval if stamp is None else stamp
            if count < ROWS_TO_KNOW_THE_RATE:
                first_times.append(t)
            elif count == ROWS_TO_KNOW_THE_RATE:
                self.model.check_intervals(np.diff(first_times))
            estimates = stream.step(dict(zip(names, values, strict=True)), t)
            yield ",".join(["" if isnan(value) else repr(value) for value in (t, *estimates.values())]) + "\n"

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
        if self.fitted_time in table.names:
            return {"time": self.fitted_time}
        return {"dt": self.model.dt} if table.columns.index(default_time(table)) + 1 in signals else {}

    def _driving(self, recording: Recording) -> Recording:
        """The inputs alone, in their role."""
        inputs = {name: recording.measured[name] for name in self.model.reads}
        return recording.replace(measured=dict.fromkeys(self.model.gives, np.zeros(len(recording))), inputs=inputs)
