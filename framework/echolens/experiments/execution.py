"""Running a plan's steps in order, and then scoring them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from echolens.errors import InputError, under
from echolens.experiments.contents import Contents
from echolens.experiments.data import Records
from echolens.experiments.outcome import Outcome
from echolens.experiments.plan import Plan
from echolens.experiments.scoring import continuation_scores, scores
from echolens.experiments.stage import PlannedStep
from echolens.experiments.validation import Validation, lowered, validate
from echolens.interfaces.step import StepContext, StepOutput
from echolens.progress import track
from echolens.reading import Loaded
from echolens.recording import Recording
from echolens.results import Result, worst
from echolens.storage import SavedModel

Done = list[tuple[PlannedStep, StepOutput]]


def execute(plan: Plan) -> Outcome:
    fitted, held_out = plan.load()
    done = _run_steps(plan, fitted.recordings)
    angles = {name for _, output in done for name in output.angles}
    sections = {stage.id: _figures(output, fitted, angles) for stage, output in done}
    for stage, output in done:
        if ahead := output.continuation:
            later = _continuations(plan, held_out, fitted.recordings[-1], ahead.prediction.t[-1])
            sections[stage.id] |= continuation_scores(ahead, later, angles)
    checks: dict[str, Validation] = {}
    if held_out:
        checks["Validation"] = validation = validate(done, held_out.runs, angles)
        sections["validation"] = validation.summary()
        done = [(stage, lowered(output, validation.misses(output))) for stage, output in done]

    shown: dict[str, Result] = {stage.title: output.result for stage, output in done} | dict(checks)
    with_system = [output for stage, output in done if stage.step.uses_system]
    contents = _contents(plan, done, checks.get("Validation"))
    warnings = [warning for result in shown.values() for warning in result.warnings]
    return Outcome(
        name=plan.document.name,
        verdict=worst(result.verdict for result in shown.values()),
        warnings=tuple(dict.fromkeys([*warnings, *contents.renamed_columns()])),
        descriptions=descriptions(fitted, held_out),
        sections=sections,
        steps={stage.id: output.result for stage, output in done},
        shown=shown,
        main=(with_system or [done[-1][1]])[0].result,
        truth=[(run.recording.t, run.truth) for run in fitted.runs],
        contents=contents,
    )


def descriptions(fitted: Records, held_out: Records | None) -> list[str]:
    """What was read, a sentence or two for each file."""
    return [*fitted.descriptions, *(f"For validation: {text}" for text in (held_out.descriptions if held_out else ()))]


def _run_steps(plan: Plan, recordings: Sequence[Recording]) -> Done:
    done: Done = []
    earlier: dict[str, Result] = {}
    for stage in track(plan.stages, "steps"):
        with under("steps", stage.id):
            output = stage.step.run(StepContext(recordings, plan.system, plan.seed, dict(earlier)))
        if undeclared := {*output.tables, *output.experiments} - set(stage.step.files):
            raise TypeError(f"{type(stage.step).__name__}.files must list {', '.join(sorted(undeclared))}.")
        earlier |= dict.fromkeys([stage.name, stage.id], output.result)
        recordings = output.recordings or recordings
        done.append((stage, output))
    return done


def _figures(output: StepOutput, fitted: Records, angles: set[str]) -> dict[str, Any]:
    """The step's section of result.json, with its errors against the truth."""
    figures = output.result.summary() | dict(output.figures)
    for key, runs in output.estimates.items():
        errors = scores(runs, [(run.recording.t, run.truth) for run in fitted.runs], angles)
        figures |= {key: figures.get(key, {}) | errors} if key else errors
    return figures


def _continuations(plan: Plan, held_out: Records | None, last: Recording, end: float) -> Iterator[Loaded]:
    """What may hold the truth after the record: the rest of its source, or later validation data."""
    if plan.data.window or plan.data.simulate:
        with suppress(InputError):  # such as a simulation that overflows later on
            yield plan.following(end).runs[-1]
    for run in held_out.runs if held_out else ():
        own = run.recording  # a lone file has no label, and may continue any run
        if own.follows(last if own.label and last.label else last.replace(label=own.label)):
            yield run


def _contents(plan: Plan, done: Done, validation: Validation | None) -> Contents:
    experiment = plan.filled() | {"steps": [stage.written(**output.chosen) for stage, output in done]}
    contents = Contents(
        tables={stage.own(file): table for stage, output in done for file, table in output.tables.items()},
        models=dict(_named_models(done)),
        experiment=experiment,
        variants={
            stage.own(file): _changed(experiment, sections)
            for stage, output in done
            for file, sections in output.experiments.items()
        },
    )
    if validation and validation.trials:
        return replace(contents, tables={**contents.tables, "validation.csv": validation.columns()})
    return contents


def _named_models(done: Done) -> Iterator[tuple[str, SavedModel]]:
    """By kind. A step with an `id`, or one whose kind is taken, gives its first model that id."""
    taken: set[str] = set()
    for stage, output in done:
        for model in output.models:
            choices = [model.kind] * (not stage.renamed) + [stage.id, f"{stage.id}_{model.kind}"]
            taken.add(name := next(choice for choice in choices if choice not in taken))
            yield name, model


def _changed(experiment: Mapping[str, Any], sections: Mapping[str, Any]) -> dict[str, Any]:
    return {key: section for key, section in {**experiment, **sections}.items() if section is not None}
