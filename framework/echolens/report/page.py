"""`report.html`: one file with no script, which asks for nothing from outside."""

import re
from collections.abc import Iterator, Mapping, Sequence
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
    "ok": (
        "The results passed every check.",
        "The model accounts for the data, and the data determine the results to within their intervals.",
    ),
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
    """The page for the `results` of each step, or for a `sweep`. `summary` is what `result.json` holds."""
    from jinja2 import Environment, PackageLoader, StrictUndefined

    sections = [
        Section(
            HEADINGS.get(step, step), result.verdict, panels(result, truth), [*result.headlines().items()]
        )
        for step, result in results.items()
    ]
    if scores := [(key, setting(value)) for key, value in _flat(summary) if SCORE.fullmatch(key)]:
        remark = _first(MOST_SCORES, len(scores), "result.json")
        sections.append(
            Section("Errors against truth and unfitted data", facts=scores[:MOST_SCORES], remark=remark)
        )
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
        words=PLAIN_WORDS[verdict],
        warnings=warnings[:MOST_ROWS],
        descriptions=descriptions[:MOST_ROWS],
        sections=sections,
        versions=summary.get("versions", {}),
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


def _flat(tree: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
