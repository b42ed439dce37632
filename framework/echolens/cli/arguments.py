"""The arguments that several commands share, and their meaning."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeAlias

from typer import Argument, Option

from echolens.errors import InputError

if TYPE_CHECKING:
    from echolens.experiments.folder import Folder

Experiment: TypeAlias = Annotated[str, Argument(help="A YAML file, or the name of a shipped experiment.")]
DataFile: TypeAlias = Annotated[Path, Argument(help="Text, a workbook, MAT, NumPy, Parquet, HDF5 or LabVIEW.")]
Inputs: TypeAlias = Annotated[
    list[str] | None, Option("--input", metavar="COL", help="An input's column; repeat for more.")
]
Out: TypeAlias = Annotated[
    Path | None, Option(metavar="DIR", help="The output folder. By default a new one, NAME-results.")
]
Force: TypeAlias = Annotated[
    bool, Option("--force", help="Replace the results in the output folder. Other files there stay.")
]
Assignments: TypeAlias = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Change a setting by its dotted key, as in data.window=[0,40]."),
]
READING = {
    "time": (str, Option(metavar="COL", help="The time column. By default the first.")),
    "dt": (float, Option("--dt", metavar="X", help="The sampling interval, in place of a time column.")),
    "window": (tuple[float, float], Option(metavar="FROM TO", help="Use only this span of time.")),
    "time_unit": (str, Option(metavar="UNIT", help="The unit of time in results. By default the second.")),
    "run": (str, Option(metavar="COL", help="The column that splits the table into runs.")),
    "encoding": (str, Option(metavar="NAME", help="Of text that is not UTF-8, UTF-16 or Windows-1252.")),
    "decimal": (str, Option(metavar="MARK", help="The decimal mark, where 1,234 leaves it in doubt.")),
    "date_order": (str, Option(metavar="ORDER", help="dmy, mdy or ymd, where 01/02/2024 leaves it in doubt.")),
    "reader": (str, Option(metavar="NAME", help="The reader to use. By default the one that knows the file.")),
    "sheet": (str, Option(metavar="NAME", help="The sheet of a workbook.")),
}


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Offer the flags that say how to read a file as the command's `**reading`."""
    *own, _ = signature(command).parameters.values()
    flags = [
        Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option])
        for name, (kind, option) in READING.items()
    ]
    vars(command)["__signature__"] = Signature([*own, *flags])
    return command


def given(**flags: Any) -> dict[str, Any]:
    """The flags that the user gave."""
    return {name: value for name, value in flags.items() if value is not None}


def pairs(flag: str, texts: Sequence[str] | None) -> dict[str, str]:
    """Each `KEY=VALUE` of a repeated flag."""
    split = [text.partition("=") for text in texts or ()]
    for text, (key, equals, _) in zip(texts or (), split, strict=True):
        if not key.strip() or not equals:
            raise InputError(f"{flag} {text}: Write it as KEY=VALUE, with no spaces around the = sign.")
    return {key.strip(): value for key, _, value in split}


def numbers(flag: str, texts: Sequence[str] | None) -> dict[str, float | str]:
    """As `pairs`, with each value that is a number as one."""
    found: dict[str, Any] = pairs(flag, texts)
    for key, value in found.items():
        with suppress(ValueError):
            found[key] = float(value)
    return found


def overrides(assignments: Sequence[str] | None) -> dict[str, Any]:
    """Each `--set` value, read as YAML."""
    from echolens.experiments.yaml_text import parse

    return {key: parse(text, f"--set {key}")[0] for key, text in pairs("--set", assignments).items()}


def output_folder(out: Path | None, source: str | Path, force: bool, inputs: Sequence[Path] = ()) -> "Folder":
    """`out`, or else the first of NAME-results, NAME-results-2, … that is free."""
    from echolens.experiments.folder import Folder, NumberedFolder

    name = f"{Path(source).stem}-results"
    return Folder(out or name, force, inputs) if out or force else NumberedFolder(name)
