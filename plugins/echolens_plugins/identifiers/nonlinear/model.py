"""What `nonlinear_rnn` returns: its networks, what is known of their error, and how they run."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from echolens import (
    Estimates,
    Floats,
    History,
    IdentifiedModel,
    Prediction,
    Recording,
    Verdict,
    input_rows,
    side_by_side,
    stacked,
    worst,
)
from echolens.charts import Panel
from echolens_plugins.identifiers.nonlinear import charts
from echolens_plugins.identifiers.nonlinear.coverage import Coverage
from echolens_plugins.identifiers.nonlinear.network import NonlinearRnn
from echolens_plugins.identifiers.nonlinear.scaling import SignalScaling
from echolens_plugins.identifiers.nonlinear.stream import DIVERGED, NetworkStream
from echolens_plugins.identifiers.nonlinear.stretches import START_SAMPLES, Mask, Stretch, check_clock, ticks
from echolens_plugins.identifiers.nonlinear.training import first_state

NEXT_SAMPLE = 1.5  # a record that starts within this many intervals of another's end follows on from it


class Origin(NamedTuple):
    """Where a simulation sets out from."""

    states: Sequence[Floats]
    """Of each network."""
    before: Floats
    """The inputs that the delays still hold back, and one row more."""


class NetworkResponse(NamedTuple):
    """A row a sample."""

    outputs: Floats
    """The median of the networks."""
    spread: Floats
    """Their standard deviation."""
    outside: Mask
    warnings: tuple[str, ...]


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class NonlinearModel(IdentifiedModel):
    """One recurrent network, or a committee whose outputs' median is taken, and how it does on held-out samples."""

    kind: ClassVar[str] = "nonlinear"

    networks: tuple[NonlinearRnn, ...]
    scaling: SignalScaling
    coverage: Coverage
    held_out_rmse: dict[str, float]
    linear_rmse: dict[str, float]
    """That of the linear start, on the same samples."""
    noise: Floats
    """What weighs each scaled output against the prior, when a start is estimated."""
    span: Floats
    """The first time and the last of the last run."""
    fresh: Origin
    """Of a new run: at rest, or with no inputs, as the last run began."""
    end: Origin
    """Of what follows the last run."""
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    dt: float
    time_unit: str | None = None
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()
    runs: tuple[tuple[Recording, dict[str, Floats]], ...] = ()
    """Each run with its simulation. This and `tried` are not saved with the model."""
    tried: tuple[tuple[int, int, float], ...] = ()
    """The states, the units and the held-out nrmse of each size that was tried."""

    @property
    def order(self) -> int:
        """The number of states that was chosen."""
        return self.networks[0].order

    @property
    def units(self) -> int:
        """The number of tanh units that was chosen. With none, the model is linear."""
        return self.networks[0].units

    def simulate(self, recording: Recording) -> dict[str, Floats]:
        """Each output at the times of `recording`, from its inputs alone.

        A recording that follows straight on from the fitted one carries on from it. Any other starts at rest.
        """
        return self._named(self._simulated(recording).outputs)

    def predict(self, recording: Recording) -> Prediction:
        """`simulate` from the state that the first 50 measured samples show. Those are NaN, and so not scored."""
        recording = recording.distinct()
        u, shown = input_rows(recording, self.inputs).T, min(START_SAMPLES, len(recording) // 2)
        y = np.transpose([recording.measured.get(name, np.nan * recording.t)[:shown] for name in self.outputs])
        if np.isnan(y).all():
            return self._prediction(recording.t, self._simulated(recording))
        response = self._response(self.origin(recording.t[0]), recording.t, u, y)
        response.outputs[:shown] = np.nan
        return self._prediction(recording.t, response)

    def forecast(self, t: Floats, inputs: Mapping[str, Floats]) -> Prediction:
        u = np.reshape([inputs[name] for name in self.inputs], (len(self.inputs), len(t))).T
        origin = self._advanced(self.end, round((t[0] - self.span[1]) / self.dt) - 1)
        return self._prediction(t, self._response(origin, t, u))

    def apply(self, recording: Recording) -> Estimates:
        response = self._simulated(recording)
        return Estimates(
            t=recording.t,
            states=self._named(response.outputs),
            outside=response.outside,
            verdict=worst([self.verdict, "poor_fit" if response.warnings else "ok"]),
            warnings=(*self.warnings, *response.warnings),
            time_unit=recording.time_unit,
        )

    def stream(self) -> NetworkStream:
        """`simulate`, a sample at a time."""
        return NetworkStream(self)

    def check_intervals(self, intervals: Floats) -> None:
        check_clock(intervals, self.dt)

    def range_warnings(self, recording: Recording) -> tuple[str, ...]:
        """One for each input of `recording`, and each simulated output, that goes where training did not."""
        return self._simulated(recording).warnings

    def outside(self, recording: Recording) -> Mask:
        return self._simulated(recording).outside

    def history(self) -> History:
        last_inputs = dict(zip(self.inputs, self.end.before[-1].tolist(), strict=True))
        if self.runs:
            return History(self.runs[-1][0].t, self.runs[-1][0].measured, last_inputs)
        return History(self.span, dict.fromkeys(self.outputs, np.full(2, np.nan)), last_inputs)

    def origin(self, first: float) -> Origin:
        """Of a simulation whose first sample is at the time `first`."""
        since_start, since_end = (first - self.span) / self.dt
        if self.inputs:
            return self.end if 0 < since_end < NEXT_SAMPLE else self.fresh
        return (
            self._advanced(self.end, round(since_end) - 1)
            if since_end > 1 / 2
            else self._advanced(self.fresh, round(since_start))
        )

    def summary(self) -> dict[str, Any]:
        which, lags = self.scaling.taps
        return {
            "order": self.order,
            "units": self.units,
            "networks": len(self.networks),
            "lags": {name: lags[which == number].tolist() for number, name in enumerate(self.inputs)},
            "held_out_rmse": self.held_out_rmse,
            "linear_rmse": self.linear_rmse,
            "range": dict(zip(self.inputs + self.outputs, self.coverage.ranges.tolist(), strict=True)),
        }

    def headlines(self) -> dict[str, str]:
        rows = {"states": str(self.order), "units": str(self.units), "networks": str(len(self.networks))}
        return rows | {
            f"held-out RMSE of {name}": f"{error:.3g}, from {self.linear_rmse[name]:.3g} for the linear start"
            for name, error in self.held_out_rmse.items()
        }

    def columns(self) -> dict[str, Any]:
        """The simulated outputs."""
        return stacked([side_by_side({"t": run.t}, fitted) for run, fitted in self.runs] or [{"t": np.zeros(0)}])

    def charts(self) -> Iterator[Panel]:
        return charts.panels(self)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, Any] = self.scaling._asdict() | self.coverage._asdict()
        for number, network in enumerate(self.networks):
            own = {name: getattr(network, name) for name in ("linear", "outer", "inner")}
            own |= {"fresh": self.fresh.states[number], "end": self.end.states[number]}
            arrays |= {f"{name}_{number}": array for name, array in own.items()}
        arrays |= {name: np.array(getattr(self, name), str) for name in ("outputs", "inputs", "warnings", "verdict")}
        arrays |= {name: [*getattr(self, name).values()] for name in ("held_out_rmse", "linear_rmse")}
        arrays |= {"before": [self.fresh.before, self.end.before], "networks": len(self.networks)}
        arrays |= {"noise": self.noise, "span": self.span, "dt": self.dt, "time_unit": self.time_unit or ""}
        return {name: np.asarray(array) for name, array in arrays.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        def each(name: str) -> list[Floats]:
            return [arrays[f"{name}_{number}"] for number in range(arrays["networks"].item())]

        outputs = tuple(arrays["outputs"].tolist())
        model = cls(
            networks=tuple(map(NonlinearRnn, each("linear"), each("outer"), each("inner"), map(len, each("end")))),
            scaling=SignalScaling(*(arrays[name] for name in SignalScaling._fields)),
            coverage=Coverage(*(arrays[name] for name in Coverage._fields)),
            held_out_rmse=dict(zip(outputs, arrays["held_out_rmse"].tolist(), strict=True)),
            linear_rmse=dict(zip(outputs, arrays["linear_rmse"].tolist(), strict=True)),
            noise=arrays["noise"],
            span=arrays["span"],
            fresh=Origin(each("fresh"), arrays["before"][0]),
            end=Origin(each("end"), arrays["before"][1]),
            outputs=outputs,
            inputs=tuple(arrays["inputs"].tolist()),
            dt=arrays["dt"].item(),
            time_unit=arrays["time_unit"].item() or None,
            verdict=arrays["verdict"].item(),
            warnings=tuple(arrays["warnings"].tolist()),
        )
        model.stream().step(dict.fromkeys(model.inputs, np.nan), model.span[0])  # a ValueError unless the shapes agree
        return model

    def _simulated(self, recording: Recording) -> NetworkResponse:
        distinct = recording.distinct()
        response = self._response(self.origin(distinct.t[0]), distinct.t, input_rows(distinct, self.inputs).T)
        rows = np.searchsorted(distinct.t, recording.t)
        return NetworkResponse(response.outputs[rows], response.spread[rows], response.outside[rows], response.warnings)

    def _response(self, origin: Origin, t: Floats, u: Floats, shown: Floats | None = None) -> NetworkResponse:
        """Through missing rows the inputs keep their values. `shown` holds the first measured samples, if any."""
        self.check_intervals(np.diff(t))
        tick = ticks(t, self.dt)
        drive = self.scaling.drive(u[np.searchsorted(tick, np.arange(tick[-1] + 1), "right") - 1], origin.before)
        states, skipped = origin.states, 0
        if shown is not None:
            target = np.full((tick[len(shown) - 1] + 1, len(self.outputs)), np.nan)
            target[tick[: len(shown)]] = self.scaling.target(shown)
            # The first outputs answer inputs from before the record, which only one that follows on knows.
            if origin is not self.end and self.scaling.longest_lag <= len(shown) // 2:
                skipped = self.scaling.longest_lag
            opening = Stretch(drive[: len(target)], target, np.zeros(len(target), bool), self.scaling.limits)
            pairs = zip(self.networks, states, strict=True)
            states = [first_state(network, opening.cut(slice(skipped, None)), x, self.noise) for network, x in pairs]
        runs = [network.run(x, drive[skipped:]) for network, x in zip(self.networks, states, strict=True)]
        rows = (tick - skipped).clip(0)
        each = np.array([self.scaling.readings(run.outputs[rows]) for run in runs])
        outputs, lost = np.median(each, axis=0), np.mean([run.diverged[rows] for run in runs], axis=0) >= 1 / 2
        table = np.hstack([u, outputs])
        warnings = (*self.coverage.warnings(self.inputs + self.outputs, table), *[DIVERGED] * bool(lost.any()))
        return NetworkResponse(outputs, each.std(axis=0), self.coverage.outside(table).any(axis=1) | lost, warnings)

    def _advanced(self, origin: Origin, steps: int) -> Origin:
        """After so many steps with the inputs held."""
        if steps <= 0:
            return origin
        held = np.repeat(origin.before[-1:], ticks(np.array([0.0, steps]), 1)[-1], axis=0)
        drive = self.scaling.drive(held, origin.before)
        states = [network.run(x, drive).states[-1] for network, x in zip(self.networks, origin.states, strict=True)]
        return Origin(states, np.vstack([origin.before, held])[-len(origin.before) :])

    def _prediction(self, t: Floats, response: NetworkResponse) -> Prediction:
        sd = np.hypot([*self.held_out_rmse.values()], response.spread)
        return Prediction(t, self._named(response.outputs), self._named(sd), response.warnings)

    def _named(self, table: Floats) -> dict[str, Floats]:
        return dict(zip(self.outputs, table.T, strict=True))
