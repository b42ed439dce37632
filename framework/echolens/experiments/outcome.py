"""What running an experiment returns, and the output folder that holds it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens import storage
from echolens.arrays import Floats
from echolens.errors import unknown
from echolens.experiments import yaml_text
from echolens.experiments.data import joined
from echolens.experiments.figures import Row, finite, flattened, point_lines, score_lines, versions
from echolens.experiments.files import named_files
from echolens.experiments.folder import RESULT, Folder
from echolens.experiments.tables import write_rows, write_samples
from echolens.options import plain
from echolens.results import Result, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outcome(Result):
    """`outcome["reconstruct"]` is a step's result, and `outcome["reconstruct.rmse.z"]` one of its figures."""

    name: str
    verdict: Verdict
    warnings: tuple[str, ...]
    descriptions: Sequence[str]
    """What was read or simulated."""
    sections: Mapping[str, Any]
    """Each step's part of `result.json`, and the validation's."""
    steps: Mapping[str, Result] = field(default_factory=dict)
    """Where a step works on each of several runs, its result on the first."""
    tables: Mapping[str, Sequence[Result]] = field(default_factory=dict)
    """The results in each CSV file, run by run."""
    truth: Mapping[str, Floats] = field(default_factory=dict)
    models: Sequence[storage.Model] = ()
    experiment: Mapping[str, Any] = field(default_factory=dict)
    """With every default filled in."""
    rows: Sequence[Row] = ()
    """Of a sweep, a row a point."""

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The verdict, the warnings and every section, in the types of strict JSON."""
        return dict(finite(plain({"verdict": self.verdict, "warnings": self.warnings, **self.sections})))

    def summary(self) -> dict[str, Any]:
        """What `result.json` holds."""
        return self.figures | {"seed": self.experiment.get("seed"), "versions": versions()}

    def __getitem__(self, key: str) -> Any:
        if key in self.steps:
            return self.steps[key]
        found = self.summary() | dict(flattened(self.summary()))
        if key not in found:
            raise KeyError(unknown("key", key, found))
        return found[key]

    def headlines(self) -> dict[str, str]:
        if self.rows:
            from echolens.report.sweep import figures

            return point_lines(self.rows, self._swept, figures(self.to_frame(), self._swept))
        lines: dict[str, str] = {}
        for step, result in self.steps.items():
            lines |= {f"{step}: {label}": text for label, text in result.headlines().items()}
        return lines | score_lines(dict(flattened(self.figures)))

    def columns(self) -> Mapping[str, Any]:
        """The sweep's rows; otherwise the states, or failing those the last step's table."""
        if self.rows:
            return {key: [row.get(key, np.nan) for row in self.rows] for key in self._keys}
        return self._main.columns()

    def plot(self) -> "Figure":
        """The figures of the sweep, or of the step that `to_frame` shows. Each step has its own `plot`."""
        from echolens.report.figure import figure
        from echolens.report.panels import panels
        from echolens.report.sweep import sweep_panel

        if self.rows:
            return figure([sweep_panel(self.to_frame(), self._swept)])
        return figure(panels(self._main, self.truth))

    def save(self, out: str | PathLike[str], force: bool = False) -> None:
        """Write the output folder."""
        self.write(Folder(out, force, map(Path, named_files(dict(self.experiment)))))

    def write(self, folder: Folder) -> None:
        with folder.writing() as new:
            for name, runs in self.tables.items():
                write_samples(new / name, _stacked([run.columns() for run in runs]))
            if self.rows:
                write_rows(new / "sweep.csv", self._keys, self.rows)
            if self.models:
                with (new / "model.npz").open("wb") as file:
                    storage.save(file, *self.models, source=self._columns_read())
            if self.experiment:
                _write_text(new / "experiment.yaml", yaml_text.dump(self.experiment))
            _write_text(new / "report.html", self._report())
            listed = self.summary() | {"files": sorted([RESULT, *(file.name for file in new.iterdir())])}
            _write_text(new / RESULT, json.dumps(listed, indent=2, allow_nan=False) + "\n")

    @property
    def _main(self) -> Result:
        return self.steps["reconstruct" if "reconstruct" in self.steps else list(self.steps)[-1]]

    @property
    def _swept(self) -> list[str]:
        return list(self.experiment.get("sweep", ()))

    @property
    def _keys(self) -> list[str]:
        found = (key for row in self.rows for key in row)
        return list(dict.fromkeys([*self._swept, "verdict", "error", *found]))

    def _columns_read(self) -> dict[str, Any] | None:
        """How the data file was read, so that `apply` reads the next one alike."""
        data = self.experiment["data"]
        keys = ("time", "dt", "time_unit", "measured", "inputs")
        return {key: data[key] for key in keys} if "file" in data else None

    def _report(self) -> str:
        from echolens.report import render

        return render(
            title=self.name,
            verdict=self.verdict,
            warnings=self.warnings,
            descriptions=self.descriptions,
            results=self.steps,
            truth=self.truth,
            summary=dict(flattened(self.summary())),
            sweep=self.to_frame() if self.rows else None,
            swept=self._swept,
        )


def _stacked(runs: Sequence[Mapping[str, Floats]]) -> list[tuple[str, Any]]:
    if len(runs) == 1:
        return list(runs[0].items())
    time, *signals = joined(runs).items()
    return [time, ("run", np.repeat(range(len(runs)), [len(run["t"]) for run in runs])), *signals]


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
