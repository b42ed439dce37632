"""Parquet files, and pandas tables in memory."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from echolens import Column, Reader, Table, check_size, table_from_arrays

if TYPE_CHECKING:
    from pandas import DataFrame


class Pandas(Reader):
    """Parquet files, and the tables given to `Recording.from_frame`."""

    priority = -1

    @classmethod
    def recognises(cls, path: Path, start: bytes) -> bool:
        return start.startswith(b"PAR1")

    def read(self, path: "Path | DataFrame") -> Table:
        if not isinstance(path, Path):
            return _table(path, "the table")
        from pyarrow.parquet import ParquetFile

        with path.open("rb") as stream, ParquetFile(stream) as file:
            check_size(path, 8 * file.metadata.num_rows * file.metadata.num_columns)
            return _table(file.read().flatten().to_pandas(), path.name)


def _table(frame: "DataFrame", source: str) -> Table:
    """The levels of the index come first, unless they only number the rows."""
    levels = [frame.index.get_level_values(at) for at in range(frame.index.nlevels)]
    index = [
        (level.name or "index", level.to_series())
        for level in levels
        if level.name is not None or level.dtype.kind not in "iu"
    ]
    return table_from_arrays(
        [(str(name), _column(str(name), cells)) for name, cells in [*index, *frame.items()]], source
    )


def _column(name: str, series: Any) -> Column | None:
    """None for what is no signal: complex numbers, and cells that hold lists."""
    import pandas as pd

    kind = series.dtype.kind
    if kind in "iufb":
        return Column(name, series.to_numpy(float, na_value=np.nan))
    if kind == "M":
        stamps = pd.DatetimeIndex(series)
        return Column(name, (stamps.tz_convert(None) if stamps.tz else stamps).to_numpy())
    if kind == "m":
        return Column(name, pd.TimedeltaIndex(series).to_numpy())
    if kind == "c" or any(map(pd.api.types.is_list_like, series.dropna().head(1))):
        return None
    return Column(name, np.where(series.isna(), "", series.to_numpy(object)))
