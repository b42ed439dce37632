"""What running an experiment returns, and the output folder that holds it."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from importlib.metadata import version
from math import isfinite
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from echolens import storage
from echolens.arrays import Floats
from echolens.errors import unknown
from echolens.experiments import yaml_text
from echolens.experiments.folder import RESULT, Folder
from echolens.experiments.tables import write_rows, write_samples
from echolens.options import plain
from echolens.results import Result, Verdict

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

Row: TypeAlias = dict[str, Any]

_SCORE = re.compile(r"(?:.*\.)?(?:rmse\.(.*)|valid_time)")
MOST_SCORES_SHOWN = 18
MOST_POINTS_SHOWN = 24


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
        return dict(_finite(plain({"verdict": self.verdict, "warnings": self.warnings, **self.sections})))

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
            return self._sweep_headlines()
        lines = {
            f"{step}: {k}": text for step in self.steps for k, text in self.steps[step].headlines().items()
        }
        flat = dict(flattened(self.figures))
        for key in [key for key in flat if _SCORE.fullmatch(key)][:MOST_SCORES_SHOWN]:
            relative = flat.get(key.replace(".rmse.", ".nrmse.", 1)) if ".rmse." in key else None
            lines[key.replace(".", ": ", 1)] = _short(flat[key]) + (
                f" (nrmse {relative:.2g})" if relative else ""
            )
        return lines

    def to_frame(self) -> "DataFrame":
        """The sweep's rows; otherwise the states, or failing those the last step's table."""
        from pandas import DataFrame

        if self.rows:
            return DataFrame(list(self.rows), columns=self._columns)
        return self._main.to_frame()

    def plot(self) -> "Figure":
        """The figures of the sweep, or of the step that `to_frame` shows. Each step has its own `plot`."""
        from echolens.report.figure import figure
        from echolens.report.panels import panels
        from echolens.report.sweep import sweep_panel

        return figure(
            [sweep_panel(self.to_frame(), self._swept)] if self.rows else panels(self._main, self.truth)
        )

    def save(self, out: str | PathLike[str], force: bool = False) -> None:
        """Write the output folder."""
        self.write(Folder(out, force))

    def write(self, folder: Folder) -> None:
        with folder.writing() as new:
            for name, runs in self.tables.items():
                write_samples(new / name, _stacked([run.to_frame() for run in runs]))
            if self.rows:
                write_rows(new / "sweep.csv", self._columns, self.rows)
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
    def _columns(self) -> list[str]:
        return list(
            dict.fromkeys([*self._swept, "verdict", "error", *(key for row in self.rows for key in row)])
        )

    def _columns_read(self) -> dict[str, Any] | None:
        """How the data file was read, so that `apply` reads the next one alike."""
        data = self.experiment["data"]
        keys = ("time", "dt", "time_unit", "measured", "inputs")
        return {key: data[key] for key in keys} if "file" in data else None

    def _sweep_headlines(self) -> dict[str, str]:
        from echolens.report.sweep import figures

        table = self.to_frame()
        shown = sorted(figures(table, self._swept), key=lambda key: table[key].nunique())[-1:]
        lines = {}
        for number, row in enumerate(self.rows[:MOST_POINTS_SHOWN], 1):
            point = ", ".join(f"{key.rpartition('.')[2]} {_short(row[key])}" for key in self._swept)
            values = [f"{key} {_short(row[key])}" for key in shown if key in row]
            lines[f"point {number}: {point}"] = ", ".join([row["verdict"], *values])
        more = len(self.rows) - MOST_POINTS_SHOWN
        return lines | ({f"{more} more points": "in sweep.csv"} if more > 0 else {})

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


@cache
def versions() -> dict[str, str]:
    """Of the packages that the figures depend on."""
    return {package: version(package) for package in ("echolens", "jax", "numpy", "scipy")}


def flattened(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key. A list of mappings is numbered from 0; other lists stay whole."""
    for key, value in tree.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_finite(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "null" if value is None else str(value)


def _stacked(runs: Sequence["DataFrame"]) -> "DataFrame":
    if len(runs) == 1:
        return runs[0]
    from pandas import concat

    table = concat(runs)
    table.insert(1, "run", np.repeat(range(len(runs)), list(map(len, runs))), allow_duplicates=True)
    return table


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
