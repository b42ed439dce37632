"""NumPy's NPY and NPZ files."""

from pathlib import Path
from typing import Any

import numpy as np

from echolens import Reader, Table, check_size, table_from_arrays
from echolens_plugins.readers.archives import members


class Numpy(Reader):
    """NPY and NPZ files. Nothing is unpickled."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"\x93NUMPY") or any(name.endswith(".npy") for name in members(path, start))

    def read(self, path: Path) -> Table:
        loaded = np.load(path, allow_pickle=False)
        if isinstance(loaded, np.ndarray):
            return table_from_arrays({"": loaded}, path.name)
        with loaded:
            check_size(path, sum(members(path).values()))
            return table_from_arrays({name: _unless_pickled(loaded, name) for name in loaded}, path.name)


def _unless_pickled(archive: Any, name: str) -> Any:
    try:
        return archive[name]
    except ValueError as error:
        if "allow_pickle" not in str(error):
            raise
        return None
