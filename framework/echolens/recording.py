"""The samples that every step works on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from echolens import limits
from echolens.arrays import Floats
from echolens.errors import InputError, unknown

if TYPE_CHECKING:
    from pandas import DataFrame

FEWEST_SAMPLES = 2
EVEN_WITHIN = 1e-6  # of the interval: far below what moves a fit, far above float64's rounding


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Recording:
    """Signals on one strictly increasing time axis. NaN marks a missing sample.

    Arrays, lists and pandas columns are copied into read-only float64 arrays. Dates become seconds since
    the first sample, and durations become seconds.
    """

    t: Floats
    measured: dict[str, Floats]
    inputs: dict[str, Floats]
    noise: dict[str, float]
    """The standard deviation of each signal's noise, where it is known."""
    smoothed: dict[str, Floats]
    """A denoised copy of `measured`, where one has been made."""

    def __init__(
        self,
        t: ArrayLike,
        measured: Mapping[str, ArrayLike],
        inputs: Mapping[str, ArrayLike] | None = None,
        noise: Mapping[str, float] | None = None,
        smoothed: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        times = _times(t)
        vars(self).update(
            t=times,
            measured=_signals("measured", measured, len(times)),
            inputs=_signals("inputs", inputs, len(times)),
            smoothed=_signals("smoothed", smoothed, len(times)),
        )
        if not self.measured:
            raise InputError("A recording needs a signal. Name at least one in `measured`.", ("measured",))
        for name in self.measured.keys() & self.inputs.keys():
            raise InputError(f"{name!r} is both measured and an input. Keep one of them.", ("inputs", name))
        vars(self).update(noise=_noise(noise or {}, self.measured))

    @classmethod
    def read(cls, path: str | PathLike[str], **options: Any) -> "Recording":
        """A data file, with the keys of an experiment's `data`: `read("run.csv", measured=["x"])`."""
        from echolens.reading import DataOptions, read_recording

        return read_recording(path, DataOptions.parse(options)).recording

    @classmethod
    def from_frame(cls, frame: "DataFrame", **options: Any) -> "Recording":
        """A pandas table, with the options of `read`. An index that is more than row numbers is a column."""
        from echolens.reading import DataOptions, frame_table, select

        return select(frame_table(frame), DataOptions.parse(options)).recording

    def __len__(self) -> int:
        return len(self.t)

    @cached_property
    def uniform(self) -> bool:
        """Whether the samples are evenly spaced."""
        steps = np.diff(self.t)
        rounding = 4 * np.spacing(np.abs(self.t[[0, -1]]).max())
        return bool(np.ptp(steps) <= EVEN_WITHIN * steps.min() + rounding)

    @cached_property
    def dt(self) -> float:
        """The usual interval between samples."""
        if self.uniform:
            return float((self.t[-1] - self.t[0]) / (len(self) - 1))
        return float(np.median(np.diff(self.t)))

    def with_smoothed(self, smoothed: Mapping[str, ArrayLike]) -> "Recording":
        """The same samples, with a denoised copy beside them."""
        return Recording(self.t, self.measured, self.inputs, self.noise, smoothed)

    def to_frame(self) -> "DataFrame":
        """A row a sample: `t`, the measured signals and the inputs."""
        from pandas import DataFrame

        signals = self.measured | self.inputs
        return DataFrame(np.column_stack([self.t, *signals.values()]), columns=["t", *signals])

    def __repr__(self) -> str:
        spacing = "every" if self.uniform else "unevenly, about every"
        inputs = f"; inputs {', '.join(self.inputs)}" if self.inputs else ""
        return (
            f"Recording({len(self):,} samples from t = {self.t[0]:g} to {self.t[-1]:g}, "
            f"{spacing} {self.dt:g}; measured {', '.join(self.measured)}{inputs})"
        )


def _times(t: ArrayLike) -> Floats:
    stamps = np.asarray(t)
    if stamps.dtype.kind in "OUMm" and stamps.ndim == 1:
        from echolens.reading.dates import as_seconds

        stamps = as_seconds(stamps)
    times = _vector(stamps, "t", ("time",))
    if not FEWEST_SAMPLES <= len(times) <= limits.SAMPLES:
        raise InputError(f"A recording has {FEWEST_SAMPLES} to {limits.SAMPLES:,} samples, not {len(times):,}.")
    for row in np.flatnonzero(np.isnan(times))[:1]:
        raise InputError(f"t[{row}] is missing. Give every sample a time, or leave that one out.", ("time",))
    for row in np.flatnonzero(np.diff(times) <= 0)[:1] + 1:
        raise InputError(
            f"Time must increase, but t[{row}] = {times[row]:.15g} follows {times[row - 1]:.15g}. "
            "Sort the samples and remove repeats.",
            ("time",),
        )
    return times


def _signals(role: str, given: Mapping[str, ArrayLike] | None, samples: int) -> dict[str, Floats]:
    if given is None:
        return {}
    if not hasattr(given, "columns") and not isinstance(given, Mapping):
        raise InputError(f"`{role}` maps names to samples, as in {role}={{'x': values}}.", (role,))
    signals = {str(name): _vector(values, repr(name), (role, name)) for name, values in given.items()}
    for name, values in signals.items():
        if len(values) != samples:
            raise InputError(
                f"{name!r} has {len(values):,} samples and t has {samples:,}. Give one value for each time, "
                "with NaN where it is missing.",
                (role, name),
            )
        if np.isnan(values).all():
            raise InputError(f"{name!r} is empty: every sample is missing. Leave it out.", (role, name))
    return signals


def _vector(given: ArrayLike, label: str, key: tuple[str, ...]) -> Floats:
    try:
        if np.iscomplexobj(given):
            raise TypeError("it is complex, so give its real and imaginary parts as two signals")
        values = np.array(given, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"{label} must hold real numbers, with NaN for a missing one: {error}.", key) from None
    if np.ma.isMaskedArray(given):
        values[np.ma.getmaskarray(given)] = np.nan
    if values.ndim == 0 or values.size not in values.shape:
        raise InputError(f"{label} must be one column of samples, but has the shape {values.shape}.", key)
    values = values.ravel()
    for row in np.flatnonzero(np.isinf(values))[:1]:
        raise InputError(f"{label} is infinite at sample {row}. Write NaN for a missing sample.", key)
    values.flags.writeable = False
    return values


def _noise(given: Mapping[str, float], measured: Mapping[str, Floats]) -> dict[str, float]:
    for name, deviation in given.items():
        if name not in measured:
            raise InputError(unknown("measured signal", name, measured), ("noise", name))
        if not 0 <= deviation < np.inf:
            message = f"The noise of {name!r} is a standard deviation, so it cannot be {deviation:g}."
            raise InputError(message, ("noise", name))
    return {name: float(deviation) for name, deviation in given.items()}
