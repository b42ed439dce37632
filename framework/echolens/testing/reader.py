"""The contract of a reader."""

from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from echolens.formats import FIRST_BYTES
from echolens.reading.table import Column, Table
from echolens.testing.contract import configured, require, requiring

PLAIN_TEXT = b"t,y\n0,1\n1,2\n"


def check_reader(plugin: type | str, sample: str | PathLike[str], /, **options: Any) -> None:
    """Check a reader on `sample`, a small file in its format whose last signal needs no keys of `data` to read."""
    found, parsed = configured("reader", plugin, options)
    path, reader = Path(sample), found(parsed)
    content = path.read_bytes()
    with requiring("`recognises` takes a path and the file's first bytes."):
        known = found.recognises(path, content[:FIRST_BYTES])
    require(known, "It must recognise the sample.")
    with TemporaryDirectory() as folder:
        for other, start in (Path(folder, "plain.csv"), PLAIN_TEXT), (Path(folder, "empty"), b""):
            other.write_bytes(start)
            with requiring("It is asked about every file, so `recognises` must answer for any."):
                claimed = found.recognises(other, start)
            require(not claimed or found.priority < 0, f"It must leave {other.name} to the other readers.")
    with requiring("It must read the sample."):
        table, again = reader.read(path), reader.read(path)
    require(isinstance(table, Table) and table.columns, "`read` returns an echolens.Table with columns.")
    require(all(isinstance(column, Column) and column.name for column in table.columns), "Each Column needs a name.")
    require(path.name in table.source, "The table's `source` names the file, for messages.")
    require(path.read_bytes() == content, "It must not change the file.")
    require(table.names == again.names, "It must give the same columns, in the same order, each time.")
    for column in table.columns:
        require(np.ndim(column.cells[:2]) == 1, f"The column {column.name!r} must have one dimension.")
        timed = column.clock is None or len(column.clock.cells) == len(column.cells)
        require(timed, f"The clock of {column.name!r} needs one time for each sample.")
    with requiring("The sample's table must give a recording."):
        reader.recordings(path, {})
