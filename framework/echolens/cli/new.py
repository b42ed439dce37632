"""`echolens new`: files to start from."""

import shlex
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from echolens.cli import arguments as arg
from echolens.errors import InputError

new = Typer(no_args_is_help=True, rich_markup_mode=None, help="Write an experiment or a plugin to start from.")


@new.command()
@arg.with_reading_flags
def experiment(
    file: arg.DataFile,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="The file to write. By default the data's name with .yaml.")
    ] = None,
    **reading: Any,
) -> None:
    """Write a commented experiment for a data file, and show it."""
    from echolens.experiments.folder import write_new_file
    from echolens.reading import DataOptions
    from echolens.scaffolding import experiment_text

    path = out or Path(f"{file.stem}.yaml")
    content = experiment_text(file, DataOptions.parse(arg.given(**reading)), path.parent)
    write_new_file(path, content)
    print(f"{content}\n# Wrote {path}. Edit it, then: echolens run {shlex.quote(str(path))}")


@new.command()
def plugin(
    kind: Annotated[str, Argument(help="system, reservoir, denoiser, identifier, trainer, reader or step.")],
    name: Annotated[str, Argument(help="What experiments will call it, and its folder here.")],
) -> None:
    """Write an installable package with a working example and its tests."""
    from echolens.experiments.folder import Folder
    from echolens.scaffolding import plugin_files

    files = plugin_files(kind, name)
    if Path(name).exists():
        raise InputError(f"{name} already exists here. Choose another name, or move it.")
    with Folder(name).writing() as folder:
        for relative, content in files.items():
            (folder / relative).parent.mkdir(parents=True, exist_ok=True)
            (folder / relative).write_text(content, "utf-8")
    print(f"Wrote the package in {name}/. Install and test it:\n  pip install -e ./{name}\n  pytest {name}")
