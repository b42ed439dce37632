"""The one reader: a file as it was exported becomes a `Table`, and its chosen columns a `Recording`."""

from echolens.reading.arrays import frame_table
from echolens.reading.formats import read_table
from echolens.reading.options import DataOptions
from echolens.reading.selection import Loaded, read_recording, select
from echolens.reading.stream import stream_rows
from echolens.reading.table import Table

__all__ = ["DataOptions", "Loaded", "Table", "frame_table", "read_recording", "read_table", "select", "stream_rows"]
