"""MATLAB's MAT files up to version 7."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import numpy as np

from echolens import Reader, Table, check_size, table_from_arrays

MOST_CHANNELS = 1000  # a logical matrix with more on both sides is no set of signals, and may be sparse


class Matlab(Reader):
    """MAT files up to version 7: vectors, matrices, structures and cell arrays."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        version_4 = path.suffix.lower() == ".mat" and b"\0" in start[:4]  # it has no signature
        return start.startswith(b"MATLAB 5") or version_4

    def read(self, path: Path) -> Table:
        with path.open("rb") as file:
            return table_from_arrays(_variables(path, file), path.name)


def _variables(path: Path, file: Any) -> Iterator[tuple[str, Any]]:
    """One at a time, because SciPy can neither list a file that holds an object nor tell two objects apart."""
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(file)[0] == 0:
        yield from loadmat(file, simplify_cells=True).items()
        return
    size = 0
    alone: Any
    for name, alone in matlab.varmats_from_mat(file):
        if name == "None":  # a table, a timeseries or a string, whose contents are undocumented
            opaque: Any = loadmat(alone)[name]
            yield opaque["s0"][0].decode(), None
        elif name and not name.startswith("__"):
            [(_, shape, kind)] = whosmat(alone)
            if kind in ("sparse", "opaque") or (kind == "logical" and min(shape) > MOST_CHANNELS):
                yield name, None
            else:
                size += 8 * prod(shape)
                check_size(path, size)
                yield name, _plain(loadmat(alone, simplify_cells=True)[name])


def _plain(value: Any) -> Any:
    """With a mapping for each structure that SciPy leaves within cells, and None for each object."""
    from scipy.io import matlab

    if isinstance(value, matlab.MatlabOpaque | matlab.MatlabFunction):
        return None
    if isinstance(value, matlab.mat_struct):
        value = {field: inner for field, inner in vars(value).items() if not field.startswith("_")}
    if isinstance(value, dict):
        return {field: _plain(inner) for field, inner in value.items()}
    if isinstance(value, np.ndarray) and value.dtype.kind == "O":
        if value.ndim == 2 and any(map(np.isscalar, value.flat)):  # a sheet of cells, with a column for each signal
            return None
        value = list(value.ravel(order="F"))
    return [_plain(item) for item in value] if isinstance(value, list) else value
