"""The samples that every step works on."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, get_args, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens import limits, registry
from echolens.arrays import Floats
from echolens.errors import InputError, unknown
from echolens.formats import find_reader
from echolens.notation.dates import SECONDS, TimeUnit, as_seconds, converted

if TYPE_CHECKING:
    from pandas import DataFrame

Distribution: TypeAlias = Literal["lognormal", "poisson"]
Hold: TypeAlias = Literal["previous", "next", "linear", "smooth"]
RunColumns: TypeAlias = str | int | Sequence[str | int]
Outliers: TypeAlias = Literal["drop", "keep"]

FEWEST_SAMPLES = 2
EVEN_WITHIN = 1e-6  # of the interval: far below what moves a fit, far above float64's rounding


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Recording:
    """One run: signals on a time axis that never decreases. NaN marks a missing sample.

    Rows at one time are replicates of the measured signals, and a step in an input that differs between them.
    Arrays, lists and pandas columns are copied into read-only float64 arrays. Dates count from the first sample.
    They and durations are converted to `time_unit`, by default the second. The argument `noise` gives each signal
    a level, a deviation for each sample, "lognormal" or "poisson". An input takes only a level.
    """

    t: Floats
    measured: dict[str, Floats]
    inputs: dict[str, Floats]
    noise: dict[str, float]
    """The standard deviation of the noise of a measured signal or an input, where one level is known."""
    deviations: dict[str, Floats]
    """The standard deviation of each sample, where it is known. It is positive wherever there is a sample."""
    distributions: dict[str, Distribution]
    """The measured signals whose noise is not Gaussian."""
    smoothed: dict[str, Floats]
    """A denoised copy of `measured`, where one has been made."""
    hold: dict[str, Hold]
    """What an input does between samples, where the user has said."""
    outliers: Outliers
    conditions: dict[str, float]
    """Constants of this run, such as its dose."""
    label: str
    """The run's name."""
    time_unit: TimeUnit | None
    """The unit that `t` is in, where it is known."""
    windowed: bool
    """Whether the user chose where it starts, so that a known `initial` means its first sample."""

    def __init__(
        self,
        t: ArrayLike,
        measured: Mapping[str, ArrayLike],
        inputs: Mapping[str, ArrayLike] | None = None,
        noise: Mapping[str, ArrayLike] | None = None,
        smoothed: Mapping[str, ArrayLike] | None = None,
        *,
        hold: Mapping[str, Hold] | None = None,
        outliers: Outliers = "drop",
        conditions: Mapping[str, float] | None = None,
        label: str = "",
        time_unit: TimeUnit | None = None,
        windowed: bool = False,
    ) -> None:
        if time_unit is not None:
            _check_choice("unit of time", time_unit, SECONDS, ("time_unit",))
        times, time_unit = _times(t, time_unit)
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
        _check_choice("outliers", outliers, get_args(Outliers), ("outliers",))
        for name, rule in (hold or {}).items():
            _check_choice("input", name, self.inputs, ("hold", name))
            _check_choice("hold", rule, get_args(Hold), ("hold", name))
        vars(self).update(
            _noise(noise or {}, self.measured, self.inputs),
            hold=dict(hold or {}),
            outliers=outliers,
            conditions=_conditions(conditions or {}, self.measured.keys() | self.inputs.keys()),
            label=str(label),
            time_unit=time_unit,
            windowed=windowed,
        )

    @overload
    @classmethod
    def read(cls, path: str | PathLike[str], *, run: None = None, **options: Any) -> "Recording": ...
    @overload
    @classmethod
    def read(cls, path: str | PathLike[str], *, run: RunColumns, **options: Any) -> "list[Recording]": ...
    @classmethod
    def read(
        cls, path: str | PathLike[str], *, run: RunColumns | None = None, **options: Any
    ) -> "Recording | list[Recording]":
        """A data file, with the keys of an experiment's `data`: `read("run.csv", measured=["x"])`.

        With `run`, a list with a recording for each run.
        """
        runs: list[Recording] = find_reader(Path(path), options).recordings(Path(path), options | {"run": run})
        return runs[0] if run is None else runs

    @overload
    @classmethod
    def from_frame(cls, frame: "DataFrame", *, run: None = None, **options: Any) -> "Recording": ...
    @overload
    @classmethod
    def from_frame(cls, frame: "DataFrame", *, run: RunColumns, **options: Any) -> "list[Recording]": ...
    @classmethod
    def from_frame(
        cls, frame: "DataFrame", *, run: RunColumns | None = None, **options: Any
    ) -> "Recording | list[Recording]":
        """A pandas table, with the options of `read`. An index that is more than row numbers is a column."""
        runs: list[Recording] = registry.create("reader", "pandas").recordings(frame, options | {"run": run})
        return runs[0] if run is None else runs

    def __len__(self) -> int:
        return len(self.t)

    @cached_property
    def repeats(self) -> bool:
        """Whether any time has several rows."""
        return bool((self.t[1:] == self.t[:-1]).any())

    @cached_property
    def uniform(self) -> bool:
        """Whether the distinct times are evenly spaced."""
        steps = self._intervals()
        rounding = 4 * np.spacing(np.abs(self.t[[0, -1]]).max())
        return not len(steps) or bool(np.ptp(steps) <= EVEN_WITHIN * steps.min() + rounding)

    @cached_property
    def dt(self) -> float:
        """The usual interval between distinct times. A run with a single time has none, and is refused."""
        steps = self._intervals()
        if not len(steps):
            raise InputError(f"Every sample is at t = {self.t[0]:g}, and this needs several times. Give more rows.")
        return float((self.t[-1] - self.t[0]) / len(steps) if self.uniform else np.median(steps))

    def follows(self, run: "Recording") -> bool:
        """Whether this may be a later part of `run`: it has the same label and conditions, and starts after its end."""
        return (self.label, self.conditions) == (run.label, run.conditions) and bool(self.t[0] > run.t[-1])

    def _intervals(self) -> Floats:
        steps = np.diff(self.t)
        return steps[steps > 0] if self.repeats else steps

    def replace(self, **changes: Any) -> "Recording":
        """A copy with these arguments of the constructor changed. A signal left out takes its settings with it."""
        kept = {field.name: getattr(self, field.name) for field in fields(self)}
        kept["noise"] = self.noise | kept.pop("deviations") | kept.pop("distributions")
        measured, inputs = changes.get("measured", self.measured), changes.get("inputs", self.inputs)
        for key, names in ("noise", {*measured, *inputs}), ("hold", inputs), ("smoothed", measured):
            kept[key] = {name: setting for name, setting in kept[key].items() if name in names}
        return Recording(**kept | changes)

    def take(self, rows: slice | NDArray[np.bool_] | NDArray[np.intp]) -> "Recording":
        """A copy with only these rows."""

        def cut(signals: Mapping[str, Floats]) -> dict[str, Floats]:
            return {name: values[rows] for name, values in signals.items()}

        return self.replace(
            t=self.t[rows],
            measured=cut(self.measured),
            inputs=cut(self.inputs),
            noise={**self.noise, **self.distributions, **cut(self.deviations)},
            smoothed=cut(self.smoothed),
        )

    def distinct(self) -> "Recording":
        """One row for each time, with the mean of the replicates, its noise, and the last value of each input."""
        if not self.repeats:
            return self
        t, starts = np.unique(self.t, return_index=True)

        def mean(values: Floats) -> Floats:
            with np.errstate(invalid="ignore"):
                return np.add.reduceat(np.nan_to_num(values), starts) / np.add.reduceat(~np.isnan(values), starts)

        def last(values: Floats) -> Floats:
            rows = np.maximum.reduceat(np.where(np.isnan(values), -1, np.arange(len(values))), starts)
            return np.where(rows < 0, np.nan, values[rows])

        noise: dict[str, ArrayLike] = {**self.noise, **self.distributions}
        for name, values in self.measured.items():
            counts = np.add.reduceat(~np.isnan(values), starts)
            if self.distributions.get(name) == "poisson" and counts.max() > 1:
                del noise[name]  # a mean of counts is no count
            elif name in self.noise and np.ptp(counts[counts > 0]) == 0:
                noise[name] = self.noise[name] / np.sqrt(counts.max())
            elif np.any(each := self.deviations.get(name, self.noise.get(name, 0))):
                noise[name] = np.sqrt(mean(np.where(np.isnan(values), np.nan, each**2)) / np.maximum(counts, 1))
        return self.replace(
            t=t,
            measured={name: mean(values) for name, values in self.measured.items()},
            inputs={name: last(values) for name, values in self.inputs.items()},
            noise=noise,
            smoothed={name: mean(values) for name, values in self.smoothed.items()},
        )

    def with_smoothed(self, smoothed: Mapping[str, ArrayLike]) -> "Recording":
        """The same samples, with a denoised copy beside them."""
        return self.replace(smoothed=smoothed)

    def to_frame(self) -> "DataFrame":
        """A row a sample: `t`, the measured signals and the inputs."""
        from pandas import DataFrame

        signals = self.measured | self.inputs
        return DataFrame(np.column_stack([self.t, *signals.values()]), columns=["t", *signals])

    def __repr__(self) -> str:
        span = f"at t = {self.t[0]:g}"
        if self.t[-1] > self.t[0]:
            spacing = "every" if self.uniform else "unevenly, about every"
            span = f"from t = {self.t[0]:g} to {self.t[-1]:g}, {spacing} {self.dt:g}"
        parts = [
            f"{len(self):,} samples {span}" + ", with repeated times" * self.repeats,
            f"measured {', '.join(self.measured)}",
            *([f"inputs {', '.join(self.inputs)}"] if self.inputs else []),
            *(f"{name} = {value:g}" for name, value in self.conditions.items()),
        ]
        return f"Recording({f'{self.label!r}: ' if self.label else ''}{'; '.join(parts)})"


def _times(t: ArrayLike, unit: TimeUnit | None) -> tuple[Floats, TimeUnit | None]:
    stamps = np.asarray(t)
    if stamps.dtype.kind in "OUMm" and stamps.ndim == 1 and (seconds := as_seconds(stamps)) is not None:
        unit = unit or "second"
        stamps = converted(seconds, "second", unit)
    times = _vector(stamps, "t", ("time",))
    if not 1 <= len(times) <= limits.SAMPLES:
        raise InputError(f"A recording has 1 to {limits.SAMPLES:,} samples, not {len(times):,}.")
    for row in np.flatnonzero(np.isnan(times))[:1]:
        raise InputError(f"t[{row}] is missing. Give every sample a time, or leave that one out.", ("time",))
    for row in np.flatnonzero(np.diff(times) < 0)[:1] + 1:
        raise InputError(
            f"Time must not decrease, but t[{row}] = {times[row]:.15g} follows {times[row - 1]:.15g}. "
            "Sort the samples, or make a Recording of each run.",
            ("time",),
        )
    return times, unit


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


def _check_choice(what: str, given: object, choices: Collection[str], key: tuple[str, ...]) -> None:
    if given not in choices:
        raise InputError(unknown(what, given, choices), key)


def _noise(given: Mapping[str, Any], measured: Mapping[str, Floats], inputs: Mapping[str, Floats]) -> dict[str, Any]:
    """The fields `noise`, `deviations` and `distributions`."""
    found: dict[str, Any] = {"noise": {}, "deviations": {}, "distributions": {}}
    for name, noise in given.items():
        key = ("noise", name)
        _check_choice("measured signal or input", name, [*measured, *inputs], key)
        if isinstance(noise, Real):
            if not 0 <= float(noise) < np.inf:
                raise InputError(f"The noise of {name!r} is a standard deviation, so it cannot be {noise:g}.", key)
            found["noise"][name] = float(noise)
            continue
        if name in inputs:
            raise InputError(f"The noise of the input {name!r} must be one level. Give a number.", key)
        if isinstance(noise, str):
            _check_choice("kind of noise", noise, get_args(Distribution), key)
            found["distributions"][name] = noise
        else:
            noise = found["deviations"][name] = _vector(noise, f"The noise of {name!r}", key)
            if len(noise) != len(measured[name]):
                raise InputError(f"The noise of {name!r} needs one level, or a deviation for each sample.", key)
        if fault := impossible_sample(measured[name], noise):
            raise InputError(f"{name!r}, sample {fault[0]}: {fault[1]}", key)
    return found


def impossible_sample(values: Floats, noise: str | Floats) -> tuple[int, str] | None:
    """The row of the first sample that a distribution or a column of deviations rules out, the cause and the fix."""
    if not isinstance(noise, str):
        wrong = ~np.isnan(values) & ~(noise > 0)
        fault = "has no positive standard deviation. Give it one, or leave the sample out."
    elif noise == "poisson":
        wrong = (values < 0) | (values % 1 > 0)
        fault = "is not a count, as Poisson noise needs. Give whole numbers from 0 up, or choose another `noise`."
    else:
        wrong = values <= 0
        fault = "is not positive, as log-normal noise needs. Leave the sample out, or choose another `noise`."
    return next(((int(row), f"{values[row]:g} {fault}") for row in np.flatnonzero(wrong)), None)


def _conditions(given: Mapping[str, float], signals: Collection[str]) -> dict[str, float]:
    for name, value in given.items():
        if name in signals:
            raise InputError(f"{name!r} is both a signal and a condition. Keep one of them.", ("conditions", name))
        if not isinstance(value, Real) or not np.isfinite(value):
            raise InputError(f"The condition {name!r} must be a number, not {value!r:.40}.", ("conditions", name))
    return {name: float(value) for name, value in given.items()}
