"""Running a plan's steps in order, and then scoring them."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from echolens.errors import InputError
from echolens.experiments.data import Records, joined
from echolens.experiments.outcome import Outcome
from echolens.experiments.plan import Plan
from echolens.experiments.schema import under
from echolens.experiments.scoring import scores, valid_time, validation_scores
from echolens.experiments.steps import recipe_settings
from echolens.progress import track
from echolens.reading import Loaded
from echolens.recording import Recording
from echolens.results import worst

TABLES = {
    "denoise": "denoised.csv",
    "reconstruct": "states.csv",
    "observer": "observer.csv",
    "forecast": "forecast.csv",
}


def execute(plan: Plan) -> Outcome:
    fitted, held_out = plan.load()
    results = _run_steps(plan, fitted.recordings)
    steps = {name: runs[0] for name, runs in results.items()}
    every = [result for runs in results.values() for result in runs]
    warnings = [warning for result in every for warning in result.warnings]
    fit, model = steps.get("reconstruct"), steps.get("identify")
    observer = fit.observer if fit else None
    if observer:
        results["observer"] = [observer.apply(recording) for recording in fitted.recordings]
        plan.steps["reconstruct"].settings["reservoir"] = recipe_settings(observer.recipe)  # as tuned

    angles = _angles(plan) if fit else []
    sections = _sections(results, fitted, angles)
    if forecast := steps.get("forecast"):
        later = _continuations(plan, held_out, forecast.history_t[-1], forecast.t[-1])
        sections["forecast"] |= valid_time(forecast, later, angles)
    if held_out:
        sections["validation"], unscored = validation_scores(fit, model, held_out, angles)
        warnings += unscored
    return Outcome(
        name=plan.document.name,
        verdict=worst(result.verdict for result in every),
        warnings=tuple(dict.fromkeys(warnings)),
        descriptions=descriptions(fitted, held_out),
        sections=sections,
        steps=steps,
        tables={file: results[name] for name, file in TABLES.items() if name in results},
        truth=fitted.truth,
        models=[each for each in (observer, model) if each],
        experiment=plan.filled(),
    )


def descriptions(fitted: Records, held_out: Records | None) -> list[str]:
    """What was read, a sentence or two for each run."""
    validation = [f"For validation: {run.description}" for run in held_out.runs] if held_out else []
    return [*(run.description for run in fitted.runs), *validation]


def _run_steps(plan: Plan, recordings: list[Recording]) -> dict[str, list[Any]]:
    """Each step's results: one for all the runs, or one for each."""
    results: dict[str, list[Any]] = {}
    for name, step in track(plan.steps.items(), "steps"):
        with under("steps", name):
            result = step.run(recordings, {earlier: runs[0] for earlier, runs in results.items()})
        results[name] = result if isinstance(result, list) else [result]
        if name == "denoise":
            recordings = [smooth.recording.with_smoothed(smooth.signals) for smooth in result]
    return results


def _sections(results: Mapping[str, list[Any]], fitted: Records, angles: list[str]) -> dict[str, Any]:
    sections = {name: runs[0].summary() for name, runs in results.items() if name != "observer"}
    truth = fitted.truth
    if runs := results.get("denoise"):
        sections["denoise"] |= {"runs": [smooth.summary() for smooth in runs]} if len(runs) > 1 else {}
        sections["denoise"] |= scores(joined([smooth.signals for smooth in runs]), truth)
    for fit in results.get("reconstruct", []):
        sections["reconstruct"] |= scores(fit.fitted | fit.states, truth, angles)
        if fit.observer:
            errors = scores(joined(results["observer"]), truth, angles)
            sections["reconstruct"]["observer"] = fit.observer.summary() | errors
    return sections


def _angles(plan: Plan) -> list[str]:
    from echolens.dynamics.flow import angles

    return angles(plan.system) if plan.system else []


def _continuations(plan: Plan, held_out: Records | None, start: float, end: float) -> Iterator[Loaded]:
    """What may hold the truth after the record: the rest of its source, or later validation data."""
    if plan.data.window or plan.data.simulate:
        with suppress(InputError):  # such as a simulation that overflows later on
            yield from plan.following(end).runs
    yield from (run for run in (held_out.runs if held_out else ()) if run.recording.t[0] > start)
