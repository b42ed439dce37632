"""A fitted observer, on a whole record or a sample at a time."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from math import nan
from typing import Any, ClassVar

import jax
import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.charts import GREEN, GREY, Axis, Chart, Panel, Series, marks
from echolens.errors import InputError
from echolens.estimates import Estimates
from echolens.interfaces.model import CausalModel
from echolens.observers.envelope import BLOCK, Envelope, allowed_miss, miss_warning
from echolens.observers.network import ReservoirNetwork, draw
from echolens.observers.sampling import Sampling, check_names, input_warnings, table
from echolens.observers.ticks import Ticker, Ticks
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import Recipe, names
from echolens.results import Verdict, worst
from echolens.streaming import next_time

MOST_TARGETS_SHOWN = 8
MOST_TARGETS_DRAWN = 30
CALIBRATION_SAMPLES = 3500
GLANCES = 500  # at JAX's thread before sleeping, since waking takes longer than a tick
RATE_CHECKS = (4, 32, 256)  # after so many intervals; each check is finer than the last
_PLAIN_FIELDS = ("targets", "washout", "held_out", "allowed_miss", "bounds", "lead", "verdict", "warnings")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Observer(CausalModel):
    """Gives its targets at each sample of a new record, from the samples up to that one."""

    kind: ClassVar[str] = "observer"
    preference: ClassVar[int] = 1
    table: ClassVar[str] = "observer.csv"

    network: ReservoirNetwork
    recipe: Recipe
    """The plugin, with every option as given or tuned."""
    sampling: Sampling
    targets: tuple[str, ...]
    washout: int
    """The samples without an estimate after a start or a gap."""
    held_out: dict[str, float]
    """Each target's RMS error on samples that were not fitted, over its standard deviation."""
    envelope: Envelope | None = None
    allowed_miss: dict[str, float] = field(default_factory=dict)
    """For each target that is also a signal, how far its estimate may stray from the samples."""
    bounds: dict[str, list[float]] = field(default_factory=dict)
    """The lowest and highest estimate of each target that has bounds."""
    lead: int = 0
    """How many ticks ahead of its input the network's output is."""
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()

    @property
    def reads(self) -> Sequence[str]:
        return self.sampling.names

    @property
    def gives(self) -> Sequence[str]:
        return self.targets

    @property
    def dt(self) -> float:  # type: ignore[override]  # a frozen model's attributes are never set
        return self.sampling.dt

    def check_intervals(self, intervals: Floats) -> None:
        self.sampling.check_intervals(intervals)

    @float64
    def apply(self, recording: Recording) -> Estimates:
        """The targets at each sample; NaN in the washout. Samples at one time are read as their mean."""
        times, recording = recording.t, recording.distinct()
        rows = np.searchsorted(recording.t, times) if len(times) > len(recording) else slice(None)
        sampling, values = self.sampling, table(recording, self.sampling.names)
        sampling.check_intervals(np.diff(recording.t))
        estimates, ticks = self._estimate(recording.t, values)
        outside = (values < sampling.low) | (values > sampling.high)
        warnings = list(input_warnings(sampling, recording.t, outside, ticks.off_grid).values())
        warnings += self.doubts(recording.t, values, estimates).values()
        if np.isnan(estimates).all():
            warnings.append(
                f"No sample has an estimate: the observer needs {self.washout} samples without a gap "
                "before its first. Give it a longer record, or train it on one with similar gaps."
            )
        return Estimates(
            t=times,
            states=dict(zip(self.targets, self.bounded(estimates)[rows].T, strict=True)),
            outside=np.asarray(outside.any(axis=1))[rows],
            verdict=worst([self.verdict, "poor_fit" if warnings else "ok"]),
            warnings=(*self.warnings, *warnings),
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

    def stream(self) -> "Stream":
        """The step-by-step form: `stream.step({"x": 1.2, "y": 0.4}, t)` for each sample as it comes."""
        return Stream(self)

    def calibrated(self, recording: Recording, targets: Sequence[Floats]) -> "Observer":
        """With the envelope of its estimates on a training record, and of every run's targets."""
        head = slice(self.washout + CALIBRATION_SAMPLES)
        values = table(recording, self.sampling.names)[head]
        estimates, _ = self._estimate(recording.t[head], values)
        both = self._both(values, estimates) if len(values) >= self.washout + 2 * BLOCK else []
        allowed = {name: allowed_miss(samples, estimate) for name, samples, estimate in both}
        return replace(self, envelope=Envelope.of([estimates, *targets]), allowed_miss=allowed)

    def _estimate(self, t: Floats, values: Floats) -> tuple[Floats, Ticks]:
        ticks = Ticker(self.sampling, t[0]).push(t, values)
        outputs = self.network.run(ticks.u)
        return self.at_samples(np.vstack([outputs[0], outputs[0], outputs]), ticks), ticks

    def at_samples(self, outputs: Floats, ticks: Ticks) -> Floats:
        """The estimates at the samples' times, from the outputs at two earlier ticks and at `ticks`.

        Between ticks it extrapolates, because the next tick depends on the next sample.
        """
        tick = np.floor(ticks.position).astype(int)
        latest, before = outputs[tick + 2], outputs[tick + 1]
        estimates: Floats = latest + (ticks.position - tick - self.lead)[:, None] * (latest - before)
        estimates[ticks.age < self.washout] = np.nan
        return estimates

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that `from_arrays` needs. The weights are kept, because another version may draw others."""
        plain = {name: getattr(self, name) for name in _PLAIN_FIELDS}
        parts = {name: getattr(self, name) for name in ("recipe", "sampling", "envelope")}
        header = plain | {name: part and asdict(part) for name, part in parts.items()}
        return {"header": np.array(json.dumps(header)), **self.network.to_arrays()}

    @classmethod
    @float64
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> "Observer":
        header = {"allowed_miss": {}, "bounds": {}} | json.loads(arrays["header"].item())  # optional in format 1
        recipe, sampling = Recipe(**header["recipe"]), Sampling(**header["sampling"])
        if recipe.name not in names("reservoir"):
            raise InputError(
                f"The model needs the reservoir plugin {recipe.name!r}. Install the package that offers it; "
                "`echolens list` shows any that failed to load."
            )
        reservoir = partial(draw, recipe.name, recipe.settings, len(sampling.names))
        plain = {name: header[name] for name in _PLAIN_FIELDS}
        plain |= {name: tuple(value) for name, value in plain.items() if isinstance(value, list)}
        network = ReservoirNetwork.from_arrays(reservoir, arrays, len(sampling.names), len(plain["targets"]))
        envelope = header["envelope"] and Envelope(**header["envelope"])
        signals, targets = [sampling.low, sampling.high], vars(envelope).values() if envelope else []
        if {*map(len, signals)} - {len(sampling.names)} or {*map(len, targets)} - {len(plain["targets"])}:
            raise ValueError("each signal and each target has a range")
        if any(np.array(ends, float).shape != (2,) for ends in plain["bounds"].values()):
            raise ValueError("bounds have two ends")
        return cls(network=network, recipe=recipe, sampling=sampling, envelope=envelope, **plain)

    def summary(self) -> dict[str, Any]:
        return {
            "reservoir": self.recipe.written(),
            "washout": self.washout,
            "held_out_nrmse": self.held_out,
        }

    def headlines(self) -> dict[str, str]:
        errors = list(self.held_out.items())[:MOST_TARGETS_SHOWN]
        return {
            "reservoir": f"{self.recipe.name}, {len(self.network.readout)} features",
            "reads": f"{', '.join(self.sampling.names)} every {self.sampling.dt:.6g}",
            "washout": f"{self.washout} samples",
            **{f"held-out nrmse of {name}": f"{error:.2g}" for name, error in errors},
        }

    def columns(self) -> dict[str, Any]:
        return {"target": list(self.held_out), "held_out_nrmse": list(self.held_out.values())}

    def charts(self) -> Iterator[Panel]:
        shown = list(self.held_out)[:MOST_TARGETS_DRAWN][::-1]
        series = [
            marks("", GREEN, [100 * self.held_out[name] for name in shown], range(len(shown))),
            Series("line", "", GREY, np.zeros(2), np.array([-1, len(shown)])),
        ]
        chart = Chart("Held-out error", Axis("percent of the standard deviation"), Axis(names=shown), series)
        caption = "The reservoir's error on samples that it was not fitted to, against the states that it was taught."
        yield Panel("Observer", caption, [chart] if shown else [])


class Stream:
    """Carries the reservoir's state from sample to sample, and gives the numbers of `Observer.apply`."""

    @float64
    def __init__(self, observer: Observer) -> None:
        self.observer = observer
        self.outside = False
        """Whether the last sample was far outside the training range."""
        network, sampling = observer.network, observer.sampling
        self._names = sampling.names
        self._state = network.reservoir.initial_state()
        self._tick = jax.jit(lambda state, u: network.step(state, u))  # the weights become constants
        self._tick(self._state, np.zeros(len(self._names)))  # compile before the first sample is waiting
        self._outputs = [np.zeros(len(observer.targets))] * 2
        self._ticker: Ticker | None = None
        self._intervals: list[float] = []
        self._block: list[tuple[float, Floats, Floats]] = []
        self._warnings: dict[str, str] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        """The observer's own, then one for each kind of fault that the samples have shown."""
        return (*self.observer.warnings, *self._warnings.values())

    @property
    def verdict(self) -> Verdict:
        return worst([self.observer.verdict, "poor_fit" if self._warnings else "ok"])

    @float64
    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The targets at this sample; NaN in the washout. Without `t`, it is one interval after the last."""
        observer, sampling = self.observer, self.observer.sampling
        check_names(self._names, sample.keys())
        values = np.array([sample[name] for name in self._names], float)
        t, ticker = self._time(t)
        off_grid = False
        if ticker.keeps_time(t, values):
            self._advance(values)
            estimates = self._outputs[-1 - observer.lead] * (1 if ticker.age >= observer.washout else nan)
        else:
            ticks = ticker.push(np.array([t]), values[None])
            outputs = [*self._outputs, *map(self._advance, ticks.u)]
            estimates, off_grid = observer.at_samples(np.array(outputs), ticks)[0], ticks.off_grid[0]

        bounds = zip(sampling.low, values.tolist(), sampling.high, strict=True)
        outside = [value < low or value > high for low, value, high in bounds]
        self.outside = any(outside)
        if self.outside or off_grid:
            self._note(input_warnings(sampling, *map(np.array, ([t], [outside], [off_grid]))))
        self._check_block(t, values, estimates)
        return dict(zip(observer.targets, observer.bounded(estimates).tolist(), strict=True))

    def _check_block(self, t: float, values: Floats, estimates: Floats) -> None:
        self._block.append((t, values, estimates))
        if len(self._block) == BLOCK:
            self._note(self.observer.doubts(*map(np.array, zip(*self._block, strict=True))))
            self._block.clear()

    def _note(self, warnings: Mapping[str, str]) -> None:
        for cause, text in warnings.items():
            self._warnings.setdefault(cause, text)

    def _advance(self, u: Floats) -> Floats:
        self._state, output = self._tick(self._state, u)
        for _ in range(GLANCES):
            if output.is_ready():
                break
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
