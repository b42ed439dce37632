"""What running an experiment returns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from echolens.charts import Panel
from echolens.errors import cause, unknown
from echolens.experiments.contents import Contents
from echolens.experiments.figures import finite, flattened, score_lines, versions
from echolens.experiments.files import named_files
from echolens.experiments.folder import Folder
from echolens.options import plain
from echolens.report import ReportSection, Truth, render, with_truth
from echolens.results import Columns, Result, Verdict


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Outcome(Result):
    """`outcome[ID]` is a step's result, and `outcome["ID.rmse.z"]` one of its figures. An id is the step's name."""

    name: str
    verdict: Verdict
    warnings: tuple[str, ...]
    descriptions: Sequence[str]
    """What was read or simulated."""
    sections: Mapping[str, Any]
    """Each step's part of `result.json`, and the validation's."""
    steps: Mapping[str, Result] = field(default_factory=dict)
    shown: Mapping[str, Result]
    """The parts of the report, by heading."""
    main: Result
    """What `to_frame` and `plot` show: the first step that uses the system, or else the last."""
    truth: Truth = ()
    contents: Contents

    @cached_property
    def figures(self) -> dict[str, Any]:
        """The verdict, the warnings and every section, in the types of strict JSON."""
        return dict(finite(plain({"verdict": self.verdict, "warnings": self.warnings, **self.sections})))

    @property
    def experiment(self) -> Mapping[str, Any]:
        """With every default filled in."""
        return self.contents.experiment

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
        lines: dict[str, str] = {}
        for step, result in self.steps.items():
            lines |= {f"{step}: {label}": text for label, text in result.headlines().items()}
        return lines | score_lines(dict(flattened(self.figures)))

    def columns(self) -> Columns:
        return self.main.columns()

    def charts(self) -> Iterable[Panel]:
        return with_truth(self.main.panels(), self.truth)

    def save(self, out: str | PathLike[str], force: bool = False) -> None:
        """Write the output folder."""
        self.write(Folder(out, force, map(Path, named_files(dict(self.experiment)))))

    def write(self, folder: Folder) -> None:
        self.contents.write(folder, self.summary(), self.report())

    def report(self) -> str:
        """The text of report.html."""
        sections = [self._section(heading, result) for heading, result in self.shown.items()]
        summary = dict(flattened(self.summary()))
        return render(self.name, self.verdict, self.warnings, self.descriptions, sections, summary)

    def _section(self, heading: str, result: Result) -> ReportSection:
        try:
            return ReportSection.of(heading, result, self.truth)
        except Exception as error:  # a chart is not worth the results
            remark = f"Its charts could not be drawn. {cause(error)}"
            return ReportSection(heading, result.verdict, facts=[*result.headlines().items()], remark=remark)
