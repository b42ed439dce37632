"""Progress on standard error, and results on standard output."""

import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import monotonic
from typing import TYPE_CHECKING, TypeAlias

from echolens.cli.streams import printable
from echolens.progress import listener

if TYPE_CHECKING:
    from echolens.experiments.outcome import Outcome

Listener: TypeAlias = Callable[[str, int, int | None], None]

SECONDS_A_LOG_LINE = 10
WIDEST_LABEL = 60


@contextmanager
def showing_progress() -> Iterator[None]:
    """Bars on a terminal, and an occasional line in a log."""
    with _bars() if sys.stderr.isatty() else _log() as show:
        token = listener.set(show)
        try:
            yield
        finally:
            listener.reset(token)


def show_outcome(outcome: "Outcome", folder: object) -> None:
    for description in outcome.descriptions:
        say(description)
    print()
    show_table(outcome.headlines())
    print(f"\nVerdict: {outcome.verdict}")
    for warning in outcome.warnings:
        say(f"- {warning}", indent=2)
    print(f"Wrote {folder}. Open report.html there to see the figures.")


def show_table(rows: Mapping[str, str]) -> None:
    rows = {printable(label).replace("\n", "\\n"): text for label, text in rows.items()}
    width = min(max(map(len, rows), default=0), WIDEST_LABEL)
    for label, text in rows.items():
        say(f"  {label:<{width}}  {text}", indent=width + 4)


def say(text: str, indent: int = 0) -> None:
    """Print a paragraph, wrapped on a terminal and on one line in a pipe."""
    width = shutil.get_terminal_size().columns
    if sys.stdout.isatty() and width > 2 * indent:
        text = textwrap.fill(text, width, subsequent_indent=" " * indent, break_long_words=False)
    print(text.rstrip())


@contextmanager
def _bars() -> Iterator[Listener]:
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    console = Console(file=getattr(sys.stderr, "raw", sys.stderr))  # bars are drawn with control characters
    with Progress(*columns, TimeElapsedColumn(), console=console, transient=True, redirect_stdout=False) as bars:

        def show(task: str, done: int, total: int | None) -> None:
            """One bar for the whole job, and one for the part that is under way."""
            task = printable(task)
            if task not in [bar.description for bar in bars.tasks]:
                for bar in bars.tasks[1:]:
                    bars.remove_task(bar.id)
                bars.add_task(task, total=total)
            [current] = [bar for bar in bars.tasks if bar.description == task]
            bars.update(current.id, completed=done, total=total)

        yield show


@contextmanager
def _log() -> Iterator[Listener]:
    last = monotonic()
    tasks: dict[str, str] = {}

    def show(task: str, done: int, total: int | None) -> None:
        nonlocal last
        tasks[task] = f"{task} {done}/{total or '?'}"
        if monotonic() - last > SECONDS_A_LOG_LINE:
            last = monotonic()
            print(", ".join(dict.fromkeys([next(iter(tasks.values())), tasks[task]])), file=sys.stderr)

    yield show
