"""HDF5 files, and MAT files of version 7.3, which are HDF5 within."""

from pathlib import Path
from typing import Any

from echolens import Column, InputError, Reader, Table, check_size, table_from_arrays
from echolens_plugins.readers.extras import library


class Hdf5(Reader):
    """HDF5 files. A dataset is named by its groups, as in `run.t`, and its attribute `units` is its unit."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return b"\x89HDF\r\n\x1a\n" in (start[:8], start[512:520]) and not start.startswith(b"MATLAB")

    def read(self, path: Path) -> Table:
        tree: dict[str, Any] = {}
        with library("h5py", "hdf5", path).File(path) as file:
            for name, dataset in _datasets(path, file).items():
                if "pandas_type" in dataset.parent.attrs:
                    fix = "Open it with pandas.read_hdf, and use Recording.from_frame or save it as Parquet."
                    raise InputError(f"{path.name} is in the private layout of pandas. {fix}", ("file",))
                *groups, leaf = name.split("/")
                branch = tree
                for group in groups:
                    branch = branch.setdefault(group, {})
                branch[leaf] = _value(leaf, dataset)
        return table_from_arrays(tree, path.name)


class Matlab73(Reader):
    """MAT files of version 7.3, with the names that earlier versions give."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"MATLAB 7.3")

    def read(self, path: Path) -> Table:
        with library("h5py", "hdf5", path).File(path) as file:
            _datasets(path, file)
            names = [name for name in file if not name.startswith("#")]
            plain = [name for name in names if "MATLAB_object_decode" not in file[name].attrs]
        variables = library("pymatreader", "hdf5", path).read_mat(path, plain) if plain else {}
        return table_from_arrays({name: _sorted(variables.get(name)) for name in names}, path.name)


def _datasets(path: Path, file: Any) -> dict[str, Any]:
    """By their paths, once they are known to fit the limit."""
    items: dict[str, Any] = {}
    file.visititems(items.__setitem__)
    datasets = {name: item for name, item in items.items() if getattr(item, "shape", None) is not None}
    check_size(path, sum(dataset.size * max(dataset.dtype.itemsize, 8) for dataset in datasets.values()))
    return datasets


def _value(name: str, dataset: Any) -> Any:
    values, unit = dataset[()], dataset.attrs.get("units", dataset.attrs.get("unit"))
    if (
        isinstance(unit, str | bytes)
        and dataset.size > 1
        and dataset.size in dataset.shape
        and dataset.dtype.kind in "iuf"
    ):
        unit = unit.decode(errors="replace") if isinstance(unit, bytes) else unit
        return Column(name, values.ravel(), unit.partition(" since ")[0])  # as NetCDF writes a time's origin
    return values


def _sorted(value: Any) -> Any:
    """pymatreader gives a structure's fields in an order that changes from one process to the next."""
    if isinstance(value, dict):
        return {field: _sorted(value[field]) for field in sorted(value)}
    return [_sorted(item) for item in value] if isinstance(value, list) else value
