"""A fitted reservoir, on a whole record or a sample at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from math import nan
from typing import Any, Self

import jax
import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.estimates import Estimates, with_deviations
from echolens.observers.changes import LONGEST_WASHOUT, WINDOW, ChangeTest
from echolens.observers.envelope import BLOCK, Envelope, allowed_miss, miss_warning
from echolens.observers.network import ReservoirNetwork, saved_reservoir
from echolens.observers.sampling import Sampling, check_names, input_warnings, table
from echolens.observers.stream import Stream
from echolens.observers.ticks import Ticker, Ticks
from echolens.precision import float64
from echolens.programs import on_this_thread
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.results import Verdict
from echolens.streaming import next_time

CALIBRATION_SAMPLES = 3500
RATE_CHECKS = (4, 32, 256)  # after so many intervals; each check is finer than the last
_PLAIN_FIELDS = ("targets", "washout", "forgets", "held_out", "sd", "allowed_miss", "bounds", "lead")
_OPTIONAL_FIELDS: dict[str, Any] = {
    "forgets": True,
    "sd": {},
    "changes": None,
    "allowed_miss": {},
    "bounds": {},
}  # in format 1


@dataclass(frozen=True, eq=False, kw_only=True)
class ReservoirObserver:
    """A network, with the sampling that it takes and the checks of what it gives."""

    network: ReservoirNetwork
    recipe: Recipe
    """The plugin, with every option as given or tuned."""
    sampling: Sampling
    targets: tuple[str, ...]
    washout: int
    """The samples without an estimate after a start or a gap."""
    forgets: bool = True
    """Whether that is enough."""
    held_out: dict[str, float]
    """Each target's RMS error on samples that were not fitted, over its standard deviation."""
    sd: dict[str, float] = field(default_factory=dict)
    """Each target's RMS error against the truth, if that is known."""
    envelope: Envelope | None = None
    changes: ChangeTest | None = None
    """With one, the network has an output for each constant after those for the targets."""
    allowed_miss: dict[str, float] = field(default_factory=dict)
    """For each target that is also a signal, how far its estimate may stray from the samples."""
    bounds: dict[str, list[float]] = field(default_factory=dict)
    """The lowest and highest estimate of each target that has bounds."""
    lead: int = 0
    """How many ticks ahead of its input the network's output is."""

    @property
    def reads(self) -> Sequence[str]:
        return self.sampling.names

    @property
    def dt(self) -> float:
        return self.sampling.dt

    def check_intervals(self, intervals: Floats) -> None:
        self.sampling.check_intervals(intervals)

    @float64
    def apply(self, recording: Recording) -> Estimates:
        """The targets at each sample; NaN in the washout. Samples at one time are read as their mean."""
        times, recording = recording.t, recording.distinct()
        rows = np.searchsorted(recording.t, times) if len(times) > len(recording) else slice(None)
        sampling, values = self.sampling, table(recording, self.sampling.names)
        outputs, ticks = self.outputs(recording.t, values)
        estimates, constants = np.hsplit(outputs, [len(self.targets)])
        outside = (values < sampling.low) | (values > sampling.high)
        warnings = list(input_warnings(sampling, recording.t, outside, ticks.off_grid).values())
        warnings += self.doubts(recording.t, values, estimates).values()
        warnings += self.changes.warnings(recording.t, constants).values() if self.changes else ()
        if np.isnan(estimates).all():
            warnings.append(
                f"No sample has an estimate: the observer needs {self.washout} samples without a gap "
                "before its first. Give it a longer record, or train it on one with similar gaps."
            )
        return Estimates(
            t=times,
            states=dict(zip(self.targets, self.bounded(estimates)[rows].T, strict=True)),
            outside=np.asarray(outside.any(axis=1))[rows],
            sd={name: sd + 0 * y for (name, sd), y in zip(self.sd.items(), estimates[rows].T, strict=False)},
            verdict="poor_fit" if warnings else "ok",
            warnings=tuple(warnings),
            time_unit=recording.time_unit,
        )

    def bounded(self, estimates: Floats) -> Floats:
        if not self.bounds:
            return estimates
        low, high = np.transpose([self.bounds.get(name, [-np.inf, np.inf]) for name in self.targets])
        return np.asarray(estimates.clip(low, high))

    def doubts(self, t: Floats, values: Floats, estimates: Floats) -> dict[str, str]:
        """A sentence for each way in which `estimates` behave otherwise than in training, keyed by its cause."""
        found = self.envelope.warnings(t, estimates, self.targets) if self.envelope else {}
        for name, samples, estimate in self._both(values, estimates):
            found = found or miss_warning(name, t, samples - estimate, self.allowed_miss.get(name, np.inf))
        return found

    def _both(self, values: Floats, estimates: Floats) -> list[tuple[str, Floats, Floats]]:
        """The samples and the estimates of each target that is also a signal."""
        given = dict(zip(self.sampling.names, values.T, strict=True))
        return [(name, given[name], estimates[:, k]) for k, name in enumerate(self.targets) if name in given]

    def stream(self, verdict: Verdict, warnings: tuple[str, ...], watcher: Stream | None) -> Stream:
        return ReservoirStream(self, verdict, warnings, watcher)

    def calibrated(self, recording: Recording, targets: Sequence[Floats]) -> Self:
        """With the envelope of its estimates on a training record, and of every run's targets."""
        head = slice(self.washout + CALIBRATION_SAMPLES)
        values = table(recording, self.sampling.names)[head]
        estimates, _ = self.outputs(recording.t[head], values)
        both = self._both(values, estimates) if len(values) >= self.washout + 2 * BLOCK else []
        allowed = {name: allowed_miss(samples, estimate) for name, samples, estimate in both}
        return replace(self, envelope=Envelope.of([estimates, *targets]), allowed_miss=allowed)

    def outputs(self, t: Floats, values: Floats) -> tuple[Floats, Ticks]:
        ticks = Ticker(self.sampling, t[0]).push(t, values)
        outputs = self.network.run(ticks.u)
        return self.at_samples(np.vstack([outputs[0], outputs[0], outputs]), ticks), ticks

    @cached_property
    def washouts(self) -> Floats:
        """Of each output. Those for the constants need less precision, and are wanted soon."""
        constants = self.network.readout.shape[1] - len(self.targets)
        return np.array([self.washout] * len(self.targets) + [min(self.washout, LONGEST_WASHOUT)] * constants)

    def at_samples(self, outputs: Floats, ticks: Ticks) -> Floats:
        """The estimates at the samples' times, from the outputs at two earlier ticks and at `ticks`.

        Between ticks it extrapolates, because the next tick depends on the next sample.
        """
        tick = np.floor(ticks.position).astype(int)
        latest, before = outputs[tick + 2], outputs[tick + 1]
        estimates: Floats = latest + (ticks.position - tick - self.lead)[:, None] * (latest - before)
        estimates[ticks.age[:, None] < self.washouts] = np.nan
        return estimates

    def saved(self) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
        """A header for JSON, and the weights, which are kept because another version may draw others."""
        plain = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        parts = {name: getattr(self, name) for name in ("recipe", "sampling", "envelope", "changes")}
        return plain | {name: part and asdict(part) for name, part in parts.items()}, self.network.to_arrays()

    @classmethod
    @float64
    def restored(cls, header: dict[str, Any], arrays: Mapping[str, NDArray[Any]]) -> Self:
        header = _OPTIONAL_FIELDS | header
        recipe, sampling = Recipe(**header["recipe"]), Sampling(**header["sampling"])
        reservoir = saved_reservoir(recipe, len(sampling.names))
        plain = {name: header[name] for name in _PLAIN_FIELDS}
        plain |= {name: tuple(value) for name, value in plain.items() if isinstance(value, list)}
        changes = header["changes"] and ChangeTest(**header["changes"])
        outputs = len(plain["targets"]) + (len(changes.names) if changes else 0)
        network = ReservoirNetwork.from_arrays(reservoir, arrays, len(sampling.names), outputs)
        envelope = header["envelope"] and Envelope(**header["envelope"])
        signals, targets = [sampling.low, sampling.high], vars(envelope).values() if envelope else []
        if {*map(len, signals)} - {len(sampling.names)} or {*map(len, targets)} - {len(plain["targets"])}:
            raise ValueError("each signal and each target has a range")
        if any(np.array(ends, float).shape != (2,) for ends in plain["bounds"].values()):
            raise ValueError("bounds have two ends")
        return cls(network=network, recipe=recipe, sampling=sampling, envelope=envelope, changes=changes, **plain)


class ReservoirStream(Stream):
    """A `watcher` sees every sample too, and its faults count as this stream's."""

    @float64
    def __init__(
        self, observer: ReservoirObserver, verdict: Verdict, warnings: tuple[str, ...], watcher: Stream | None
    ) -> None:
        super().__init__(verdict, warnings)
        self.observer, self._watcher, self._outside = observer, watcher, False
        self._answers = with_deviations(observer.targets) if observer.sd else observer.targets
        network, sampling = observer.network, observer.sampling
        self._names = sampling.names
        self._state = jax.device_get(network.reservoir.initial_state())
        self._tick = jax.jit(
            lambda state, u: network.step(state, u), **on_this_thread()
        )  # the weights become constants
        self._tick(self._state, np.zeros(len(self._names)))  # compile before the first sample is waiting
        self._outputs = [np.zeros(network.readout.shape[1])] * 2
        self._ticker: Ticker | None = None
        self._intervals: list[float] = []
        self._block: list[tuple[float, Floats, Floats]] = []
        self._recent: tuple[Floats, Floats] | None = None

    @property
    def outside(self) -> bool:
        return self._outside

    @float64
    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        observer, sampling = self.observer, self.observer.sampling
        check_names(self._names, sample.keys())
        values = np.array([sample[name] for name in self._names], float)
        t, ticker = self._time(t)
        off_grid = False
        if ticker.keeps_time(t, values):
            self._advance(values)
            estimates = np.where(ticker.age < observer.washouts, nan, self._outputs[-1 - observer.lead])
        else:
            ticks = ticker.push(np.array([t]), values[None])
            outputs = [*self._outputs, *map(self._advance, ticks.u)]
            estimates, off_grid = observer.at_samples(np.array(outputs), ticks)[0], ticks.off_grid[0]

        bounds = zip(sampling.low, values.tolist(), sampling.high, strict=True)
        outside = [value < low or value > high for low, value, high in bounds]
        self._outside = any(outside)
        if self._outside or off_grid:
            self.note(input_warnings(sampling, *map(np.array, ([t], [outside], [off_grid]))))
        self._check_block(t, values, estimates)
        if self._watcher:
            self._watcher.step(sample, t)
            self.note(self._watcher.faults)
        found = observer.bounded(estimates[: len(observer.targets)]).tolist()
        return dict(zip(self._answers, found + [sd + 0 * found[0] for sd in observer.sd.values()], strict=True))

    def _check_block(self, t: float, values: Floats, estimates: Floats) -> None:
        self._block.append((t, values, estimates))
        if len(self._block) < BLOCK:
            return
        times, samples, outputs = map(np.array, zip(*self._block, strict=True))
        targets, constants = np.hsplit(outputs, [len(self.observer.targets)])
        self.note(self.observer.doubts(times, samples, targets))
        self._block.clear()
        if self.observer.changes:
            earlier_times, earlier = self._recent or (times[:0], constants[:0])
            self._recent = np.append(earlier_times, times)[-WINDOW:], np.vstack([earlier, constants])[-WINDOW:]
            self.note(self.observer.changes.warnings(*self._recent))

    def _advance(self, u: Floats) -> Floats:
        self._state, output = self._tick(self._state, u)
        self._outputs = [self._outputs[1], np.asarray(output)]
        return self._outputs[1]

    def _time(self, t: float | None) -> tuple[float, Ticker]:
        """This sample's time, checked against the last one's and against the model's rate."""
        sampling = self.observer.sampling
        t = next_time(t, self._ticker.t if self._ticker else None, sampling.dt)
        if self._ticker is None:
            self._ticker = Ticker(sampling, t)
        elif len(self._intervals) < RATE_CHECKS[-1]:
            self._intervals.append(t - self._ticker.t)
            if len(self._intervals) in RATE_CHECKS[0 if sampling.even else 1 :]:
                sampling.check_intervals(np.array(self._intervals))
        return t, self._ticker
