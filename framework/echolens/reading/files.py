"""From a file to a table, through its reader."""

from os import PathLike
from pathlib import Path
from typing import Any

from echolens.formats import find_reader, opening
from echolens.reading.options import DataOptions
from echolens.reading.table import Table


def read_table(path: str | PathLike[str], options: DataOptions | None = None) -> Table:
    """The columns of a file in any format that has a reader."""
    return table_of(find_reader(Path(path), dict(options or {})), Path(path))


def table_of(reader: Any, source: Any) -> Table:
    """What `reader` makes of a path, or of a table in memory."""
    with opening(source if isinstance(source, Path) else Path("The table")):
        table: Table = reader.read(source)
    return table
