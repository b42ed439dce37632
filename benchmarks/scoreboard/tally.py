"""What counts as right, and the table of a run's rows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]

WRONG_BEYOND = 5  # stated deviations
Z95 = 1.96
FLAGS = ("poor_fit", "not_identifiable", "not_converged")
OUTCOMES = ("right", "wrong", *FLAGS, "refused", "timeout")


@dataclass(frozen=True)
class Score:
    """One answer beside its truth."""

    verdict: str
    errors: dict[str, float]
    """Of each thing judged, in its own stated deviations. Use infinity for what is simply wrong."""
    coverage: dict[str, list[float]] = field(default_factory=dict)
    """By column of the table, such as `parameters`: for each thing, the share of its 95% intervals that held."""
    note: str = ""

    @property
    def outcome(self) -> str:
        if self.verdict != "ok":
            return self.verdict
        return "right" if all(error <= WRONG_BEYOND for error in self.errors.values()) else "wrong"


def deviations(truth: float, value: float, low: float | None, high: float | None, accuracy: float = 0) -> float:
    """An estimate's error beyond the truth's own `accuracy`, over the deviation stated on the truth's side."""
    if value is None or not math.isfinite(value):
        return math.inf
    end, error = high if truth > value else low, abs(truth - value) - accuracy
    if error <= 0 or end is None:
        return 0.0
    return float(Z95 * error / abs(end - value)) if abs(end - value) > 0 else math.inf


def covers(truth: float, value: float, low: float | None, high: float | None) -> float:
    """One if the interval holds the truth, and otherwise zero."""
    return float(deviations(truth, value, low, high) <= Z95)


def line(row: Row) -> str:
    errors = row.get("errors", {})
    worst = max(errors, key=errors.get, default=None)
    return " ".join(
        [
            f"{row['index']:4} {row['kind']:15} {row['outcome']:16} {row['seconds']:5.1f} s",
            *([] if row["answerable"] else ["(not answerable)"]),
            *(f"{key}={value}" for key, value in row["about"].items()),
            *([f"| {worst} off by {errors[worst]:.2g}"] if worst else []),
            *([f"| {row['note'][:100]}"] if row["outcome"] != "right" and row.get("note") else []),
        ]
    )


def table(rows: Sequence[Row]) -> str:
    """Markdown, by kind. Coverage is that of the answers with `ok`, and times include compilation."""
    if not rows:
        return "There are no rows."
    rows = sorted(rows, key=lambda row: row["index"])
    covered = list(dict.fromkeys(name for row in rows for name in row.get("coverage", {})))
    kinds = {row["kind"]: [] for row in rows}
    for row in rows:
        kinds[row["kind"]].append(row)
    headings = ["kind", "problems", *OUTCOMES, "right of answerable", *covered, "median s", "worst s"]
    cells = [headings, *([kind, *_cells(some, covered)] for kind, some in (kinds | {"all": rows}).items())]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = [f"| {' | '.join(map(str.ljust, some, widths))} |" for some in cells]
    wrong = [str(row["index"]) for row in rows if row["outcome"] == "wrong"]
    return "\n".join([*lines, "", f"Wrong with ok: {len(wrong) / len(rows):.1%}. {' '.join(wrong)}".strip()])


def _cells(rows: Sequence[Row], covered: Sequence[str]) -> list[str]:
    outcomes, seconds = Counter(row["outcome"] for row in rows), [row["seconds"] for row in rows]
    right = [row["outcome"] == "right" for row in rows if row["answerable"]]
    trusted = [row["coverage"] for row in rows if row.get("verdict") == "ok"]
    shares = [[share for coverage in trusted for share in coverage.get(name, [])] for name in covered]
    return [
        str(len(rows)),
        *(str(outcomes[outcome] or "") for outcome in OUTCOMES),
        f"{fmean(right):.0%} of {len(right)}" if right else "",
        *(f"{fmean(some):.0%} of {len(some)}" if some else "" for some in shares),
        f"{median(seconds):.2g}",
        f"{max(seconds):.3g}",
    ]
