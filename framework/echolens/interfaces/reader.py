"""The reader interface."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, final

from echolens import options
from echolens.reading import DataOptions, Table, select_runs, table_of
from echolens.recording import Recording


class Reader(ABC):
    """Turns a file of one format into named columns. The framework finds the time, the signals and the runs."""

    priority: ClassVar[int] = 0
    """The highest of the readers that recognise a file gets it. General formats, such as HDF5, stay below 0."""

    class Options(options.Options):
        """An option named `encoding`, `decimal` or `sheet` is also set by that key of `data`."""

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @classmethod
    @abstractmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        """Whether the file is in this format, given its first 1024 bytes.

        Every reader is asked about every file, so import your library in `read` and not at the module's top.
        """

    @abstractmethod
    def read(self, path: Path) -> Table:
        """The file's columns, with a note that names any signal left out.

        Raise `InputError` for a fault that the user can mend. Any other error is reported as a damaged file.
        """

    @final
    def recordings(self, source: Any, settings: Mapping[str, Any]) -> list[Recording]:
        """The runs in `source`, as the keys of `data` in `settings` select them."""
        parsed = DataOptions.parse(settings)
        return [run.recording for run in select_runs([(table_of(self, source), parsed)])]
