"""`report.html`: one file with no script, which asks for nothing from outside."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from echolens.arrays import Floats
from echolens.report import svg
from echolens.report.charts import BLUE, RED, Panel
from echolens.report.panels import panels
from echolens.report.sweep import figures, setting, sweep_panel
from echolens.results import Result, Verdict

if TYPE_CHECKING:
    from pandas import DataFrame

PLAIN_WORDS: dict[Verdict, tuple[str, str]] = {
    "ok": ("These results can be used.", "They passed every check of fit and convergence that applies."),
    "poor_fit": (
        "Do not rely on these results: the model does not fit the data.",
        "The misfit is large enough to mislead. The residuals below show where it is.",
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
HEADINGS = {
    "denoise": "Denoising",
    "reconstruct": "Reconstruction",
    "identify": "Linear model",
    "forecast": "Forecast",
    "apply": "The model on this recording",
}
SCORE = re.compile(r"(.*\.)?(n?rmse\..*|valid_time)")
MOST_ROWS = 200
MOST_SCORES = 24


@dataclass(frozen=True)
class Section:
    heading: str
    verdict: Verdict | None = None
    panels: Sequence[Panel] = ()
    facts: Sequence[tuple[str, str]] = ()
    table: Sequence[Sequence[str]] = ()
    """Its first row is its header."""
    remark: str = ""


def render(
    *,
    title: str,
    verdict: Verdict,
    warnings: Sequence[str],
    descriptions: Sequence[str],
    results: Mapping[str, Result],
    truth: Mapping[str, Floats],
    summary: Mapping[str, Any],
    sweep: "DataFrame | None" = None,
    swept: Sequence[str] = (),
) -> str:
    """The page for the `results` of each step, or for a `sweep`. `summary` is `result.json`, flattened."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    sections = [
        Section(HEADINGS.get(step, step), result.verdict, panels(result, truth), [*result.headlines().items()])
        for step, result in results.items()
    ]
    if scores := [(key, setting(value)) for key, value in summary.items() if SCORE.fullmatch(key)]:
        remark = _first(MOST_SCORES, len(scores), "result.json")
        sections.append(Section("Errors against truth and unfitted data", facts=scores[:MOST_SCORES], remark=remark))
    if sweep is not None:
        sections.append(_sweep_section(sweep, swept))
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
        words=PLAIN_WORDS[verdict] if sweep is None or verdict == "ok" else SOME_POINTS,
        warnings=warnings[:MOST_ROWS],
        descriptions=descriptions[:MOST_ROWS],
        sections=sections,
        versions={key.partition(".")[2]: text for key, text in summary.items() if key.startswith("versions.")},
        seed=summary.get("seed"),
        draw=svg.draw,
        colours={"positive": BLUE, "negative": RED},
    )


def _sweep_section(sweep: "DataFrame", swept: Sequence[str]) -> Section:
    outcome = [name for name in ("verdict", "error") if name in sweep and sweep[name].notna().any()]
    columns = [*swept, *figures(sweep, swept), *outcome]
    rows = sweep[columns].head(MOST_ROWS).astype(object).fillna(dict.fromkeys(columns[len(swept) :], ""))
    table = [columns, *([setting(cell) for cell in row] for row in rows.itertuples(index=False))]
    panel = sweep_panel(sweep, swept)
    remark = _first(MOST_ROWS, len(sweep), "sweep.csv")
    return Section("Sweep", panels=[panel] if panel.charts else [], table=table, remark=remark)


def _first(shown: int, total: int, file: str) -> str:
    return f"These are the first {shown} of {total:,}. {file} has them all." if total > shown else ""
