"""Every combination of the swept keys, run here or on a cluster."""

from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from math import prod
from typing import Any, TypeAlias

from echolens import registry
from echolens.errors import InputError
from echolens.experiments.comparison import Comparison, ranked
from echolens.experiments.contents import Contents
from echolens.experiments.document import Document
from echolens.experiments.figures import Row
from echolens.experiments.jobs import FAILED, Job, failure
from echolens.experiments.journal import Journal
from echolens.experiments.outcome import Outcome
from echolens.experiments.plan import Plan
from echolens.progress import track
from echolens.results import side_by_side, worst

Executor: TypeAlias = Callable[[Iterable[tuple[int, Job]]], Generator[tuple[int, Row], None, None]]
"""Runs numbered jobs, and yields each number with its row in any order."""

POINTS_CHECKED = 100  # a misspelt key fails them all, and so many take well under a second
MOST_FAULTS_WORDED = 5


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class SweepOutcome(Outcome):
    main: Comparison

    @property
    def rows(self) -> Sequence[Row]:
        """A row a point."""
        return self.main.rows

    def headlines(self) -> dict[str, str]:
        return self.main.point_lines()


@dataclass(frozen=True)
class Sweep:
    document: Document
    axes: Mapping[str, list[Any]]

    def __len__(self) -> int:
        return prod(map(len, self.axes.values()))

    def values(self, index: int) -> dict[str, Any]:
        """The swept keys at a point. The last key changes fastest."""
        chosen = {}
        for key, values in reversed(list(self.axes.items())):
            index, position = divmod(index, len(values))
            chosen[key] = values[position]
        return {key: chosen[key] for key in self.axes}

    def point(self, index: int) -> Document:
        document = replace(self.document, settings=self.document.settings | {"sweep": {}})
        for key, value in self.values(index).items():
            document = document.assign(key, value, self.document.place(("sweep", key)))
        return document

    def sample(self) -> list[int]:
        """Points from the first to the last, and all of them in a small sweep."""
        count = min(len(self), POINTS_CHECKED)
        return [(len(self) - 1) * step // max(count - 1, 1) for step in range(count)]

    def _checked(self) -> list[dict[str, Any] | InputError]:
        """For each point of the sample, its settings with the defaults filled in, or their fault."""
        checked: list[dict[str, Any] | InputError] = []
        for index in self.sample():
            try:
                point = self.point(index)
                with point.locating():
                    checked.append(Plan.of(point).filled())
            except InputError as fault:
                checked.append(fault)
        return checked

    def _filled(self) -> dict[str, Any]:
        """With the defaults filled in, unless they differ between points, as they do between plugins.

        If no point has valid settings, the fault is the experiment's, and is raised.
        """
        checked = self._checked()
        valid = [settings for settings in checked if isinstance(settings, dict)]
        if isinstance(checked[0], InputError) and not valid:
            raise checked[0]
        filled = valid[0] | {"sweep": self.axes}
        again = Sweep(replace(Document.load(filled), folder=self.document.folder), self.axes)._checked()
        if [settings for settings in again if isinstance(settings, dict)] == valid:
            return filled
        return {"seed": valid[0]["seed"]} | self.document.written()

    def run(self, executor: Executor, journal: Journal) -> Outcome:
        experiment = self._filled()
        rows: dict[int, Row] = {}
        resumed: list[int] = []
        with closing(self._finished(executor, journal, resumed)) as finished:
            for _ in track(range(len(self)), "sweep"):
                rows.update([next(finished)])
        ordered = ranked([_row(self.values(index), rows[index]) for index in range(len(self))], list(self.axes))
        faults = [(number, row) for number, row in enumerate(ordered, 1) if row["verdict"] != "ok"]
        counts = Counter(row["verdict"] for row in ordered)
        if counts[FAILED] == len(self):
            raise InputError(f"Every point of the sweep failed. The first: {ordered[0]['error']}")
        warnings = [_wording(number, row) for number, row in faults[:MOST_FAULTS_WORDED]]
        if len(faults) > MOST_FAULTS_WORDED:
            warnings.append(f"{len(faults)} points in all are not ok. sweep.csv has each one's warnings.")
        kept = f" {len(resumed)} had finished before an interruption." if resumed else ""
        comparison = Comparison(
            rows=ordered,
            swept=list(self.axes),
            patterns=self._patterns(),
            verdict=worst("not_converged" if verdict == FAILED else verdict for verdict in counts),
            warnings=tuple(warnings),
        )
        return SweepOutcome(
            name=self.document.name,
            verdict=comparison.verdict,
            warnings=comparison.warnings,
            descriptions=[f"Swept {len(self)} points over {', '.join(self.axes)}.{kept}"],
            sections={"sweep": comparison.summary()},
            shown={"Sweep": comparison},
            main=comparison,
            contents=Contents(tables={"sweep.csv": comparison.columns()}, experiment=experiment),
        )

    def _patterns(self) -> list[str]:
        """The errors on validation data, then the steps' own figures, each step's most telling first."""
        steps: dict[str, Sequence[str]] = {}
        for index in self.sample():
            with suppress(InputError):
                entries = self.point(index).entries
                steps |= {name: registry.find("step", entry.step).compared for name, entry in entries.items()}
        ranked = sorted((rank, f"{name}.{each}") for name, own in steps.items() for rank, each in enumerate(own))
        return ["validation.rmse.*", "validation.*.rmse.*", *(pattern for _, pattern in ranked)]

    def _finished(
        self, executor: Executor, journal: Journal, resumed: list[int]
    ) -> Generator[tuple[int, Row], None, None]:
        """Each point's row as it becomes known. Files are read only as workers become free."""
        known: dict[int, Row] = {}
        fingerprints: dict[int, str] = {}

        def jobs() -> Iterator[tuple[int, Job]]:
            for index in range(len(self)):
                try:
                    job = Job.of(self.point(index))
                except InputError as error:
                    known[index] = failure(error)
                    continue
                if job.fingerprint in journal.rows:
                    known[index] = journal.rows[job.fingerprint]
                    resumed.append(index)
                else:
                    fingerprints[index] = job.fingerprint
                    yield index, job

        with closing(executor(jobs())) as results:
            for index, row in results:
                if row["verdict"] != FAILED:  # the cause may be gone by the next attempt
                    journal.add(fingerprints[index], row)
                yield index, row
                while known:
                    yield known.popitem()
        yield from known.items()


def _row(point: Row, figures: Row) -> Row:
    """A figure with the name of a swept key, such as the integrator that `auto` chose, stands beside it."""
    return side_by_side(point, figures)


def _wording(number: int, row: Row) -> str:
    reasons = [row["error"]] if row["verdict"] == FAILED else row["warnings"][:1]
    return " ".join([f"Point {number}, {row['verdict']}:", *reasons])
