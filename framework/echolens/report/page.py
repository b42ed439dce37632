"""`report.html`: one file with no script, which asks for nothing from outside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

from echolens.charts import BLUE, RED, Panel
from echolens.report import svg
from echolens.report.truth import Truth, with_truth
from echolens.results import Result, Verdict

PLAIN_WORDS: dict[Verdict, tuple[str, str]] = {
    "ok": ("These results can be used.", "They passed every check of fit and convergence that applies."),
    "poor_fit": (
        "Do not rely on these results: the model does not fit the data.",
        "The misfit is large enough to mislead. The notes below say where it is.",
    ),
    "not_identifiable": (
        "Do not rely on all of these results: the data cannot determine some of them.",
        "Other values would fit the same data just as well.",
    ),
    "not_converged": (
        "Do not rely on these results: the search did not finish.",
        "What is shown is where it stopped, which may be far from the answer.",
    ),
}
SOME_POINTS = (
    "Do not rely on every point of this sweep.",
    "This is the worst of their verdicts. The table gives each point's own.",
)
WITH_NOTES = ("These results can be used, with the notes below.", PLAIN_WORDS["ok"][1])
LARGE_ERRORS = (
    "The data are fitted, but some errors below are large.",
    "The verdict never looks at the truth, and allows a prediction the error that its own band admits. "
    "These exceed half their signal's standard deviation: {}.",
)
LARGE = 0.5
SCORE = re.compile(r"(.*\.)?(n?rmse\..*|valid_time)")
MOST_ROWS = 200
MOST_SCORES = 24


@dataclass(frozen=True)
class ReportSection:
    heading: str
    verdict: Verdict | None = None
    panels: Sequence[Panel] = ()
    facts: Sequence[tuple[str, str]] = ()
    remark: str = ""

    @classmethod
    def of(cls, heading: str, result: Result, truth: Truth = ()) -> Self:
        return cls(heading, result.verdict, with_truth(result.panels(), truth), [*result.headlines().items()])


def render(
    title: str,
    verdict: Verdict,
    warnings: Sequence[str],
    descriptions: Sequence[str],
    sections: Sequence[ReportSection],
    summary: Mapping[str, Any],
) -> str:
    """The page. `summary` is `result.json`, flattened."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    numbers = {key: x for key, x in summary.items() if isinstance(x, float | None)}
    scores = [(key, "null" if x is None else f"{x:.5g}") for key, x in numbers.items() if SCORE.fullmatch(key)]
    if scores:
        remark = f"These are the first {MOST_SCORES} of {len(scores):,}. result.json has them all."
        facts, heading = scores[:MOST_SCORES], "Errors against truth and unfitted data"
        sections = [*sections, ReportSection(heading, facts=facts, remark=remark * (len(scores) > MOST_SCORES))]
    environment = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html").render(
        title=title,
        verdict=verdict,
        words=_banner(verdict, warnings, summary),
        warnings=warnings[:MOST_ROWS],
        descriptions=descriptions[:MOST_ROWS],
        sections=sections,
        versions={key.partition(".")[2]: text for key, text in summary.items() if key.startswith("versions.")},
        seed=summary.get("seed"),
        draw=svg.draw,
        colours={"positive": BLUE, "negative": RED},
    )


def _banner(verdict: Verdict, warnings: Sequence[str], summary: Mapping[str, Any]) -> tuple[str, str]:
    """The verdict in words that the rest of the page bears out."""
    if verdict != "ok":
        return SOME_POINTS if "sweep.points" in summary else PLAIN_WORDS[verdict]
    relative = {key: error for key, error in summary.items() if ".nrmse." in key and isinstance(error, float | None)}
    # A null nrmse beside a finite rmse belongs to a constant signal, and is no sign of trouble.
    large = [
        key
        for key, x in relative.items()
        if (x or 0) > LARGE or summary.get(key.replace(".nrmse.", ".rmse.", 1), 0) is None
    ]
    if large:
        return LARGE_ERRORS[0], LARGE_ERRORS[1].format(", ".join(large[:MOST_SCORES]))
    return WITH_NOTES if warnings else PLAIN_WORDS[verdict]
