"""The keys of `data` that say how to read a file."""

from typing import Annotated, Any, Self, TypeAlias

from pydantic import Field, field_validator, model_validator

from echolens.errors import InputError
from echolens.options import Options
from echolens.reading import labels
from echolens.reading.cells import Mark
from echolens.reading.dates import DateOrder
from echolens.reading.labels import TimeUnit

Columns: TypeAlias = dict[str, str | int] | list[str]


class DataOptions(Options):
    """How to read one file."""

    time: str | int | None = None
    """The column of times, dates or clock times. By default the first, or the one named as time."""
    dt: Annotated[float, Field(gt=0)] | None = None
    """The sampling interval, in place of a time column."""
    time_unit: TimeUnit | None = None
    """The unit of results, for dates and a time column that states its own. By default the second."""
    measured: Columns | None = None
    """State or sensor: column. A list means that the names are equal. By default the last column."""
    inputs: Columns = {}
    """Input: column."""
    truth: Columns = {}
    """State: column, for scoring only. No step can see it."""
    noise: dict[str, Annotated[float, Field(ge=0)]] = {}
    """The standard deviation of a measured signal's noise, if known."""
    window: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    """The span [from, to) to use, in the time that results use. `null` leaves an end open."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""
    decimal: Mark | None = None
    """The decimal mark, where numbers such as 1,234 leave it in doubt."""
    date_order: DateOrder | None = None
    """The order of day, month and year, where dates such as 01/02/2024 leave it in doubt."""
    sheet: str | None = None
    """The sheet of a workbook. By default the one with the most rows of numbers."""

    @field_validator("measured", "inputs", "truth", mode="before")
    @classmethod
    def _one_name(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns

    @field_validator("time_unit", mode="before")
    @classmethod
    def _any_spelling(cls, unit: Any) -> Any:
        return (labels.time_unit(unit) or unit) if isinstance(unit, str) else unit

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.time is not None and self.dt is not None:
            raise InputError("Give either `time` or `dt`, not both.", ("dt",))
        return self
