"""The keys of `data` that say how to read a file."""

from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeAlias, TypeVar, get_args

from pydantic import Field, field_validator, model_validator

from echolens.errors import InputError, unknown
from echolens.notation.cells import Mark
from echolens.notation.dates import DateOrder, TimeUnit
from echolens.options import Options
from echolens.reading import labels
from echolens.recording import Distribution, Hold, Outliers

T = TypeVar("T")
Columns: TypeAlias = dict[str, str | int] | list[str]


class Long(Options):
    """A table with a row for each measurement."""

    names: str | int
    """The column that says what was measured."""
    values: str | int
    """The column of the numbers."""


class Deviations(Options):
    column: str | int
    """The column with the standard deviation of each sample."""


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
    noise: dict[str, Annotated[float, Field(ge=0)] | Distribution | Deviations] = {}
    """Signal: a standard deviation, `{column: SD}`, `lognormal` or `poisson`. An input takes a standard deviation."""
    hold: dict[str, Hold] = {}
    """Input: what it does between samples. By default chosen from the data."""
    outliers: Outliers = "drop"
    """Whether samples far outside the noise are left out of a fit."""
    run: str | int | Annotated[list[str | int], Field(min_length=1)] | None = None
    """The column, or columns, whose values split the table into runs."""
    conditions: dict[str, str | float] | list[str] = {}
    """Constants of a run, for formulas. Name: a column, or the value itself."""
    long: Long | None = None
    """The columns of a table with a row for each measurement. `measured` then picks among its names."""
    replicates: bool | None = None
    """Whether rows at one time are separate samples. By default so, unless they are copies or the clock is coarse."""
    window: Annotated[list[float | None], Field(min_length=2, max_length=2)] | None = None
    """The span [from, to) to use, in the time that results use. `null` leaves an end open."""
    encoding: str | None = None
    """Of a text file that is not in UTF-8, UTF-16 or Windows-1252."""
    decimal: Mark | None = None
    """The decimal mark, where numbers such as 1,234 leave it in doubt."""
    date_order: DateOrder | None = None
    """The order of day, month and year, where dates such as 01/02/2024 leave it in doubt."""
    sheet: str | None = None
    """The sheet of a workbook. By default the visible one with the most rows of numbers."""
    reader: str | dict[str, Any] | None = None
    """A reader's name, or its `name` and options. By default the one that recognises the file."""

    @field_validator("measured", "inputs", "truth", "conditions", mode="before")
    @classmethod
    def _one_name(cls, columns: Any) -> Any:
        return [columns] if isinstance(columns, str) else columns

    @field_validator("noise", mode="before")
    @classmethod
    def _known_noise(cls, noise: Any) -> Any:
        for name, kind in noise.items() if isinstance(noise, dict) else ():
            if isinstance(kind, str) and kind not in get_args(Distribution):
                others = "Or give a number, or a column of deviations as {column: NAME}."
                raise InputError(f"{unknown('kind of noise', kind, get_args(Distribution))} {others}", (name,))
        return noise

    @field_validator("time_unit", mode="before")
    @classmethod
    def _any_spelling(cls, unit: Any) -> Any:
        return (labels.time_unit(unit) or unit) if isinstance(unit, str) else unit

    @model_validator(mode="after")
    def _one_clock(self) -> Self:
        if self.time is not None and self.dt is not None:
            raise InputError("Give either `time` or `dt`, not both.", ("dt",))
        return self


def by_name(section: Mapping[str, T] | list[str] | None) -> dict[str, T | str]:
    """A section as a mapping, where a list means that the names are equal."""
    return {name: name for name in section} if isinstance(section, list) else dict(section or {})
