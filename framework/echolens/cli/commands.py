"""The commands."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

from typer import Argument, Exit, Option, Typer

from echolens.cli import arguments as arg
from echolens.cli.display import say, show_outcome, showing_progress
from echolens.cli.new import new
from echolens.compile_cache import cache_compilations
from echolens.errors import InputError

if TYPE_CHECKING:
    from echolens.experiments.applying import Application
    from echolens.experiments.document import Document

NOT_OK = 3

app = Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    epilog="Exit 0: the verdict is ok. 2: bad input, nothing written. 3: results with another verdict.",
)
app.add_typer(new, name="new")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"echolens {version('echolens')}")
        raise Exit


@app.callback()
def echolens(
    _: Annotated[bool, Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    """Recover what an experiment did not measure: hidden states, constants and the linear model."""


@app.command()
def run(
    experiment: arg.Experiment,
    out: arg.Out = None,
    assignments: arg.Assignments = None,
    workers: Annotated[int | None, Option(metavar="N", help="Run a sweep in N local processes.")] = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Run a sweep on a Dask cluster.")] = None,
    force: arg.Force = False,
) -> None:
    """Run an experiment and write its output folder."""
    cache_compilations()
    from echolens.experiments import running

    folder, changes = arg.output_folder(out, experiment, force), arg.overrides(assignments)
    with showing_progress():
        outcome = running.run(experiment, folder, overrides=changes, force=force, workers=workers, scheduler=scheduler)
    show_outcome(outcome, folder.name)
    _leave(outcome.verdict)


@app.command()
def validate(experiment: arg.Experiment, assignments: arg.Assignments = None) -> None:
    """Check an experiment and its data without running the steps."""
    cache_compilations()
    from echolens.experiments import running

    for line in running.validate(experiment, arg.overrides(assignments)):
        say(line)
    print(f"{experiment} is valid.")


@app.command("list")
def list_installed(name: Annotated[str | None, Argument(help="A component or an experiment.")] = None) -> None:
    """List components and shipped experiments, or show one's options."""
    from echolens.cli.listing import show_catalogue, show_named

    show_catalogue() if name is None else show_named(name)


@app.command()
@arg.with_reading_flags
def identify(
    file: arg.DataFile,
    measured: Annotated[
        list[str] | None, Option(metavar="COL", help="An output's column; repeat for more. By default the last.")
    ] = None,
    inputs: arg.Inputs = None,
    out: arg.Out = None,
    force: arg.Force = False,
    assignments: arg.Assignments = None,
    **reading: Any,
) -> None:
    """Find the order, modes and equation of a linear system."""
    data = arg.given(measured=measured, inputs=inputs, **reading)
    _run_on(file, _document(file, data, {"identify": {}}, assignments), out, force)


@app.command()
@arg.with_reading_flags
def discover(
    file: arg.DataFile,
    measured: Annotated[
        list[str] | None, Option(metavar="COL", help="A state's column; repeat for more. By default all the others.")
    ] = None,
    inputs: arg.Inputs = None,
    hidden: Annotated[int | None, Option(metavar="N", help="Add N states that were not measured.")] = None,
    terms: Annotated[
        list[str] | None, Option("--term", metavar="FORMULA", help="A candidate of your own; repeat for more.")
    ] = None,
    out: arg.Out = None,
    force: arg.Force = False,
    assignments: arg.Assignments = None,
    **reading: Any,
) -> None:
    """Find the differential equations behind a recording."""
    from echolens.cli.signals import named_for_equations

    data, options = arg.given(measured=measured, inputs=inputs, **reading), arg.given(hidden=hidden, terms=terms)
    _run_on(file, named_for_equations(_document(file, data, {"discover": options}, assignments)), out, force)


@app.command()
@arg.with_reading_flags
def apply(
    model: Annotated[Path, Argument(help="A model.npz, or the output folder that holds it.")],
    file: Annotated[str, Argument(help="A data file, or - to answer CSV on standard input row by row.")],
    out: arg.Out = None,
    force: arg.Force = False,
    columns: Annotated[
        list[str] | None,
        Option("--column", metavar="SIGNAL=COL", help="Where a signal is, if not as when it was fitted."),
    ] = None,
    kind: Annotated[
        str | None, Option(metavar="KIND", help="Of a file with several models: a kind, or a step's id.")
    ] = None,
    method: Annotated[
        str | None, Option(metavar="NAME", help="An observer's filter or reservoir. By default the better one.")
    ] = None,
    conditions: Annotated[
        list[str] | None,
        Option("--condition", metavar="NAME=VALUE", help="A condition of the run: a number or a column."),
    ] = None,
    horizon: Annotated[
        float | None, Option(metavar="T", help="How far a forecaster goes. By default as far as it was trained to.")
    ] = None,
    future: Annotated[
        list[str] | None, Option(metavar="INPUT=VALUE", help="An input's value during a forecast. By default its last.")
    ] = None,
    **reading: Any,
) -> None:
    """Apply a saved model to new data."""
    cache_compilations()
    from echolens.experiments.applying import Application

    model = model / "model.npz" if model.is_dir() else model
    settings = arg.given(conditions=arg.numbers("--condition", conditions), **reading)
    application = Application.of(model, kind, method, arg.pairs("--column", columns), settings)
    ahead = arg.given(horizon=horizon, inputs=arg.numbers("--future", future) or None)
    if file == "-":
        if out or reading["window"] or ahead:
            flags = "--out and --window" if out or reading["window"] else "--horizon and --future"
            raise InputError(f"A stream answers every row on standard output. Leave out {flags}.")
        _stream(application)
    folder = arg.output_folder(out, file, force, [model, Path(file)])
    folder.expect([application.model.table])
    with showing_progress():
        outcome = application.on_file(Path(file), ahead)
        outcome.write(folder)
    show_outcome(outcome, folder.name)
    _leave(outcome.verdict)


@app.command()
def schema() -> None:
    """Print the JSON Schema of experiment files, for editors."""
    from echolens.experiments.json_schema import json_schema

    print(json.dumps(json_schema(), indent=2))


def _document(file: Path, data: dict[str, Any], steps: dict[str, Any], assignments: list[str] | None) -> "Document":
    """The experiment that takes one data file through `steps`."""
    from echolens.experiments.document import Document

    return Document({"data": {"file": str(file), **data}, "steps": steps}, file.stem).override(
        arg.overrides(assignments)
    )


def _run_on(file: Path, document: "Document", out: Path | None, force: bool) -> NoReturn:
    cache_compilations()
    from echolens.experiments import running

    folder = arg.output_folder(out, file, force)
    with showing_progress():
        outcome = running.run(document, folder, force=force)
    show_outcome(outcome, folder.name)
    _leave(outcome.verdict)


def _stream(application: "Application") -> NoReturn:
    stream, warned = application.causal.stream(), 0
    for line in application.lines(sys.stdin.buffer, stream):
        sys.stdout.write(line)
        sys.stdout.flush()
        for warning in stream.warnings[warned:]:
            print(f"Warning: {warning}", file=sys.stderr)
            warned += 1
    _leave(stream.verdict)


def _leave(verdict: str) -> NoReturn:
    raise Exit(0 if verdict == "ok" else NOT_OK)
