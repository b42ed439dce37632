"""A saved model on new data: a file at once, or a stream a row at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isnan
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from echolens import storage
from echolens.errors import InputError, unknown
from echolens.experiments.outcome import Outcome
from echolens.experiments.scoring import scores
from echolens.experiments.tables import csv_line
from echolens.identification import LinearModel
from echolens.reading import DataOptions, Table, read_table, select, stream_rows
from echolens.reading.timing import default_time
from echolens.recording import Recording


@dataclass(frozen=True)
class Application:
    """A model, and where its signals are to be found."""

    model: Any
    options: DataOptions
    columns: dict[str, tuple[str | int, ...]]
    """Each signal's column: as the user says, or else as when it was fitted, or else its own name."""
    needed: list[str]
    results: list[str]
    dt: float

    @classmethod
    def of(
        cls, path: Path, kind: str | None, columns: Mapping[str, str], settings: Mapping[str, Any]
    ) -> Self:
        [model, *_], source = storage.read(path, kind)
        trained = DataOptions.parse(source or {})
        if isinstance(model, LinearModel):
            needed, results, dt = list(model.inputs), list(model.outputs), model.dt
            signals = [*needed, *results]
        else:
            signals = needed = model.sampling.names
            results, dt = list(model.targets), model.sampling.dt
        for name in columns:
            if name not in signals:
                raise InputError(f"--column: {unknown('signal', name, signals)}")
        fitted_on = {
            name: column
            for section in (trained.measured, trained.inputs)
            if isinstance(section, dict)
            for name, column in section.items()
        }
        places = {
            name: (columns[name],) if name in columns else (fitted_on.get(name, name), name)
            for name in signals
        }
        clock = {} if settings.keys() & {"time", "dt"} else {"dt": trained.dt}
        options = DataOptions.parse({"time_unit": trained.time_unit, **clock, **settings})
        return cls(model, options, places, needed, results, dt)

    def on_file(self, path: Path) -> Outcome:
        options = self.options
        table = read_table(path, encoding=options.encoding, decimal=options.decimal, sheet=options.sheet)
        found = {name: self._position(table, name) for name in self.columns}
        measured = {name: position for name, position in found.items() if position}
        clock = {"dt": self.dt} if self._has_no_time(table, list(measured.values())) else {}
        loaded = select(table, options.model_copy(update={"measured": measured or None, **clock}))
        recording = loaded.recording
        if isinstance(self.model, LinearModel):
            file, estimates = "simulated.csv", self._simulated(recording)
            errors = scores(estimates, recording.measured)
        else:
            file, estimates, errors = "observer.csv", self.model.apply(recording), {}
        return Outcome(
            name=path.stem,
            verdict=estimates.verdict,
            warnings=estimates.warnings,
            descriptions=[loaded.description],
            sections={"apply": estimates.summary() | errors},
            steps={"apply": estimates},
            tables={file: [estimates]},
        )

    def lines(self, source: BinaryIO, stream: Any) -> Iterator[str]:
        """The header, and then a line of `stream`'s estimates for each row of `source`, as it arrives."""
        yield csv_line(["t", *self.results])
        interval = self.options.dt or self.dt
        rows = stream_rows(source, [self.columns[name] for name in self.needed], self.options)
        for count, (stamp, values) in enumerate(rows):
            t = count * interval if stamp is None else stamp
            estimates = stream.step(dict(zip(self.needed, values, strict=True)), t)
            yield ",".join(["" if isnan(value) else repr(value) for value in (t, *estimates.values())]) + "\n"

    def _position(self, table: Table, name: str) -> int | None:
        try:
            return table.columns.index(table.find(*self.columns[name])) + 1
        except InputError as error:
            if name in self.needed:
                raise InputError(
                    f"{error} The model needs it as {name!r}: use --column {name}=COLUMN."
                ) from None
            return None

    def _has_no_time(self, table: Table, signals: list[int]) -> bool:
        unnamed = self.options.time is None and self.options.dt is None
        return unnamed and table.columns.index(default_time(table)) + 1 in signals

    def _simulated(self, recording: Recording) -> Any:
        from echolens.observers.estimates import Estimates

        inputs = {name: recording.measured[name] for name in self.needed}
        driven = Recording(recording.t, {name: np.zeros(len(recording)) for name in self.results}, inputs)
        return Estimates(
            t=recording.t,
            states=self.model.simulate(driven),
            outside=np.full(len(recording), False),
            verdict=self.model.verdict,
            warnings=self.model.warnings,
        )
