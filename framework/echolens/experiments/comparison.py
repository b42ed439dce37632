"""A sweep's result: its points side by side, as a table and as charts against the keys that were swept."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens.charts import PALETTE, Axis, Chart, Listing, Panel, line, marks
from echolens.experiments.figures import Row
from echolens.results import Result, Verdict

if TYPE_CHECKING:
    from pandas import DataFrame

MOST_LINES = 24
MOST_ROWS = 200
LONGEST_LABEL = 48
MOST_FIGURES = 8
MOST_POINTS = 200  # on a curve; with more, the line shows them
DECADE = 10  # values that span more than this ratio are drawn logarithmically


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result):
    rows: Sequence[Row]
    """A row a point."""
    swept: Sequence[str]
    patterns: Sequence[str]
    """Of the figures that the sweep was likely run to compare, most telling first."""
    verdict: Verdict
    warnings: tuple[str, ...]

    @cached_property
    def figures(self) -> list[str]:
        """The columns worth showing."""
        numeric = dict.fromkeys(key for row in self.rows for key, cell in row.items() if isinstance(cell, int | float))
        ranked = (key for pattern in self.patterns for key in numeric if fnmatchcase(key, pattern))
        return [key for key in dict.fromkeys(ranked) if key not in self.swept][:MOST_FIGURES]

    @cached_property
    def ranking(self) -> list[tuple[int, Row]]:
        """The points that were ranked by their evidence, best first, with their numbers."""
        return sorted(
            ((n, row) for n, row in enumerate(self.rows, 1) if "rank" in row), key=lambda pair: pair[1]["rank"]
        )

    @cached_property
    def _labels(self) -> dict[str, list[str]]:
        """For each key with a value too long to print, such as a whole system, the values' numbers."""
        labels = {}
        for key in self.swept:
            texts = [setting(row[key]) for row in self.rows]
            if max(map(len, texts)) > LONGEST_LABEL and any(isinstance(row[key], dict) for row in self.rows):
                numbers = {text: n for n, text in enumerate(dict.fromkeys(texts), 1)}
                labels[key] = [f"no. {numbers[text]}" for text in texts]
        return labels

    def summary(self) -> dict[str, Any]:
        verdicts = Counter(row["verdict"] for row in self.rows)
        return {"keys": list(self.swept), "points": len(self.rows), "verdicts": verdicts}

    def headlines(self) -> dict[str, str]:
        return {}

    def point_lines(self) -> dict[str, str]:
        """Each point's verdict, and whichever of the figures varies most."""
        shown = sorted(self.figures, key=lambda key: len({row.get(key) for row in self.rows}))[-1:]
        shown = ["rank", str(_evidence_key(self.rows))] if self.ranking else shown
        lines = {}
        for number, row in enumerate(self.rows[:MOST_LINES], 1):
            labelled = row | {key: labels[number - 1] for key, labels in self._labels.items()}
            point = ", ".join(f"{key.rpartition('.')[2]} {setting(labelled[key])}" for key in self.swept)
            values = [f"{key} {setting(row[key])}" for key in shown if key in row]
            lines[f"point {number}: {point}"] = ", ".join([row["verdict"], *values])
        more = len(self.rows) - MOST_LINES
        return lines | ({f"{more} more points": "in sweep.csv"} if more > 0 else {})

    def columns(self) -> dict[str, Any]:
        ranking = ["rank", "probability"] * bool(self.ranking)
        keys = dict.fromkeys([*self.swept, "verdict", "error", *ranking, *(key for row in self.rows for key in row)])
        return {key: [row.get(key, np.nan) for row in self.rows] for key in keys}

    def charts(self) -> Iterator[Panel]:
        if self.ranking:
            keys = ["rank", "probability", str(_evidence_key(self.rows)), "verdict", *self.swept]
            rows = [[str(n), *(setting(row[key]) for key in keys)] for n, row in self.ranking[:MOST_ROWS]]
            caption = "The evidence weighs a system's fit against its freedom. The probabilities take one to be true."
            yield Panel("Ranking", caption, [Listing("", rows, ["point", *keys])], wide=True)
        yield sweep_panel(self.to_frame().assign(**self._labels), self.swept, self.figures)
        keys = [*self.swept, *self.figures, "verdict", *["error"] * any("error" in row for row in self.rows)]
        rows = [[setting(row[key]) if key in row else "" for key in keys] for row in self.rows[:MOST_ROWS]]
        cut = f"These are the first {MOST_ROWS} of {len(self.rows):,}. sweep.csv has them all."
        yield Panel("Points", cut * (len(self.rows) > MOST_ROWS), [Listing("", rows, keys)], wide=True)


def ranked(rows: Sequence[Row], swept: Sequence[str]) -> list[Row]:
    """With each system's `rank` and `probability` by its evidence, among the points that share all else."""
    if not (key := _evidence_key(rows)) or not any(map(_of_system, swept)):
        return list(rows)
    groups: dict[str, list[int]] = {}
    for number, row in enumerate(rows):
        if row.get(key) is not None:
            groups.setdefault(repr([row[other] for other in swept if not _of_system(other)]), []).append(number)
    rows = list(rows)
    for numbers in groups.values():
        evidence = np.array([rows[number][key] for number in numbers])
        odds = np.exp(evidence - evidence.max())
        ranks = 1 + np.searchsorted(np.sort(-evidence), -evidence)
        for number, rank, probability in zip(numbers, ranks.tolist(), (odds / odds.sum()).tolist(), strict=True):
            rows[number] = rows[number] | {"rank": rank, "probability": probability}
    return rows


def _evidence_key(rows: Sequence[Row]) -> str | None:
    return next((key for row in rows for key in row if key.partition(".")[2] == "log_evidence"), None)


def _of_system(key: str) -> bool:
    return key.partition(".")[0] == "system"


def sweep_panel(sweep: "DataFrame", swept: Sequence[str], figures: Sequence[str]) -> Panel:
    """Each figure against the key with the most values, with a curve for each combination of the others."""
    keys = [key for key in swept if key != "seed"] or list(swept)
    settings = {key: np.array([setting(value) for value in sweep[key]]) for key in keys}
    numeric = [key for key in keys if sweep[key].dtype.kind in "iuf" and sweep[key].notna().all()]
    across = max(numeric or keys, key=lambda key: len(set(settings[key])))
    if numeric:
        x = sweep[across].to_numpy(float)
        axis = Axis(across, log=bool(0 < DECADE * x.min() < x.max()))
    else:
        places = {name: place for place, name in enumerate(dict.fromkeys(settings[across].tolist()))}
        x, axis = np.array([places[name] for name in settings[across]], float), Axis(across, names=list(places))
    others = [key for key in keys if key != across]
    curves = np.array([", ".join(settings[key][row] for key in others) for row in range(len(sweep))])
    labels = list(dict.fromkeys(curves.tolist()))
    charts = []
    for figure in figures:
        series = []
        for label, colour in zip(labels, PALETTE, strict=False):
            medians = sweep[figure][curves == label].groupby(x[curves == label]).median()
            at, y = medians.index.to_numpy(float), medians.to_numpy(float)
            series += [line("", colour, at, y)] if numeric else []
            series.append(marks(label, colour, *(v[:: 1 + len(at) // MOST_POINTS] for v in (at, y))))
        log = bool(0 < DECADE * sweep[figure].min() < sweep[figure].max())
        charts.append(Chart(figure, axis, Axis(log=log), series))
    caption = [
        *([f"A colour for each {' and '.join(others)}."] if others else []),
        *([f"These are the first {len(PALETTE)} of {len(labels)}."] if len(labels) > len(PALETTE) else []),
        *(["Each point is the median over seeds."] if len(keys) < len(swept) else []),
    ]
    return Panel("Figures", " ".join(caption), charts)


def setting(value: object) -> str:
    """A cell of the sweep's table as text."""
    if isinstance(value, float):
        return "null" if np.isnan(value) else f"{value:.5g}"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}: {setting(item)}" for key, item in value.items()) + "}"
    return "null" if value is None else str(value)
