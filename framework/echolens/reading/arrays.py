"""Formats that hold typed arrays: MAT, NPY, NPZ, Parquet and pandas tables."""

from collections.abc import Iterable, Iterator, Mapping
from math import prod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens import limits
from echolens.errors import InputError
from echolens.reading.dates import as_seconds
from echolens.reading.table import Column, Table, numbered

if TYPE_CHECKING:
    from pandas import DataFrame


def matlab_table(path: Path) -> Table:
    from scipy.io import loadmat, matlab, whosmat

    if matlab.matfile_version(path)[0] == 2:
        raise InputError(f"{path.name} is a MAT file of version 7.3. In MATLAB, save it again with '-v7'.")
    check_size(path, 8 * sum(prod(shape) for _, shape, _ in whosmat(path)))
    variables = loadmat(path, simplify_cells=True)
    return _table(path.name, [item for item in variables.items() if not item[0].startswith("__")])


def numpy_table(path: Path) -> Table:
    loaded = np.load(path, allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return _table(path.name, [("", loaded)])
    with loaded:
        return _table(path.name, loaded.items())


def parquet_table(path: Path) -> Table:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        check_size(path, 8 * file.metadata.num_rows * file.metadata.num_columns)
        return frame_table(file.read().to_pandas(), path.name)


def frame_table(frame: "DataFrame", source: str = "the table") -> Table:
    """The columns of `frame`, after its index unless that only numbers the rows."""
    columns = [(str(name), column) for name, column in frame.items()]
    if frame.index.name is not None or frame.index.dtype.kind not in "iu":
        columns.insert(0, (str(frame.index.name or "index"), frame.index.to_series()))
    arrays = []
    for name, column in columns:
        if column.dtype.kind in "iufb":
            arrays.append((name, column.to_numpy(float, na_value=np.nan)))
        else:
            zoned = column.dtype.kind == "M" and column.dt.tz is not None
            arrays.append((name, (column.dt.tz_convert(None) if zoned else column).to_numpy()))
    return _table(source, arrays)


def check_size(path: Path, size: int) -> None:
    """Refuse a file that is, or would unpack to, `size` bytes if that is over the limit."""
    if size > limits.FILE_BYTES:
        raise InputError(
            f"{path.name} holds {size / 1024**3:.1f} GiB; the limit is {limits.FILE_BYTES / 1024**3:g} GiB. "
            "Split it, or keep fewer rows or columns."
        )


def _table(source: str, variables: Iterable[tuple[str, Any]]) -> Table:
    columns, skipped = [], []
    for name, value in variables:
        found = list(_columns(name, value))
        columns += found
        skipped += [] if found else [name]
    if not columns:
        raise InputError(f"{source} holds no vector or matrix of real numbers. Save the signals as such.")
    notes = (f"skipped {', '.join(skipped)} (not columns of real numbers)",) if skipped else ()
    return Table(source, columns, decimal=".", notes=notes)


def _columns(name: str, value: Any) -> Iterator[Column]:
    """A structure gives `name.field`, and a matrix `name_1`, `name_2`, … with time along its longer side."""
    if getattr(getattr(value, "dtype", None), "names", None):
        value = {field: value[field] for field in value.dtype.names}
    if isinstance(value, Mapping):
        for field, inner in value.items():
            yield from _columns(f"{name}.{field}" if name else field, inner)
        return
    if not isinstance(value, np.ndarray) or value.size < 2:
        return
    array = value.squeeze()
    if array.ndim == 2 and array.dtype.kind in "iufb":
        for at, vector in enumerate(array.T if len(array) >= array.shape[1] else array):
            yield Column(f"{name}_{at + 1}" if name else numbered(at), vector.astype(float))
    elif array.ndim == 1 and array.dtype.kind in "iufb":
        yield Column(name or numbered(0), array.astype(float))
    elif array.ndim == 1 and array.dtype.kind in "Mm":
        yield Column(name, as_seconds(array), unit="s")
    elif array.ndim == 1 and array.dtype.kind in "OU" and np.ndim(array[0]) == 0:
        yield Column(name, [str(cell) for cell in array])
