"""`echolens.run`, and the check that comes before it."""

import json
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from os import PathLike
from typing import Any

from echolens import limits
from echolens.errors import InputError
from echolens.experiments.cluster import on_cluster
from echolens.experiments.document import Document
from echolens.experiments.execution import descriptions, execute
from echolens.experiments.files import named_files
from echolens.experiments.folder import Folder
from echolens.experiments.jobs import in_process
from echolens.experiments.journal import Journal
from echolens.experiments.outcome import Outcome
from echolens.experiments.plan import Plan
from echolens.experiments.schema import Experiment
from echolens.experiments.sweep import Sweep


def run(
    experiment: str | PathLike[str] | Mapping[str, Any] | Document,
    out: str | PathLike[str] | Folder | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    force: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Outcome:
    """Run an experiment: a file, a shipped name, or a mapping with the keys of a file.

    With `out`, write the output folder there; `force` lets it replace an earlier result. `overrides` maps
    dotted keys to values. A sweep runs on so many local `workers`, on a Dask `scheduler`, or else here.
    """
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    if workers is not None and not 1 <= workers <= limits.WORKERS:
        raise InputError(f"--workers is {workers}. Give a number from 1 to {limits.WORKERS}.")
    sweep = _sweep(experiment, overrides)
    document = sweep.document
    inputs = [*map(document.locate, named_files(document.settings)), *filter(None, [document.path])]
    folder = out if out is None or isinstance(out, Folder) else Folder(out, force)
    if folder:
        folder.expect(inputs=inputs)
    journal = Journal(folder)
    if sweep.axes:
        remote = partial(on_cluster, workers=workers and min(workers, len(sweep)), scheduler=scheduler)
        outcome = sweep.run(remote if workers or scheduler else in_process, journal)
    else:
        with document.locating():
            plan = Plan.of(document)
        if folder:
            folder.expect(file for stage in plan.stages for file in stage.files)
        with document.locating():
            outcome = execute(plan)
    anywhere = outcome.contents.with_paths(lambda name: document.locate(name).resolve().as_posix())
    outcome = replace(outcome, contents=anywhere)
    if folder:
        outcome.write(folder)
        journal.remove()
    return outcome


def validate(
    experiment: str | PathLike[str] | Mapping[str, Any], overrides: Mapping[str, Any] | None = None
) -> list[str]:
    """Raise an `InputError` for what would stop the experiment from starting; else say what it would do."""
    sweep = _sweep(experiment, overrides)
    read: dict[str, list[str]] = {}
    for point in map(sweep.point, sweep.sample()):
        with point.locating():
            plan = Plan.of(point)
            source = json.dumps([plan.data.files, plan.validation and plan.validation.files])
            if source not in read:
                read[source] = descriptions(*plan.load())
    points = f", at each of {len(sweep)} points" if sweep.axes else ""
    return [
        *(line for lines in read.values() for line in lines),
        f"Steps: {', '.join(stage.id for stage in plan.stages)}{points}.",
    ]


def _sweep(experiment: Any, overrides: Mapping[str, Any] | None) -> Sweep:
    """An experiment without `sweep` has one point."""
    document = experiment if isinstance(experiment, Document) else Document.load(experiment)
    document = document.override(overrides or {})
    with document.locating():
        return Sweep(document, Experiment.parse(document.settings).sweep)
