"""From a reader's `Table` to recordings, and the parsing of text, rows and arrays that readers share."""

from echolens.reading.files import read_table, table_of
from echolens.reading.options import DataOptions
from echolens.reading.selection import Loaded, select_runs
from echolens.reading.stream import stream_rows
from echolens.reading.table import Table

__all__ = [
    "DataOptions",
    "Loaded",
    "Table",
    "read_table",
    "select_runs",
    "stream_rows",
    "table_of",
]
