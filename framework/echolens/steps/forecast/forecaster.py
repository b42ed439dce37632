"""A trained ensemble of reservoirs, which continues any record of the signals that it learned from."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.model import ForecastingModel
from echolens.observers.labelled import FEWEST_SAMPLES
from echolens.observers.network import ReservoirNetwork, Scaling, saved_reservoir
from echolens.observers.sampling import Sampling, range_warnings, table
from echolens.observers.training_data import TickedRun
from echolens.precision import float64
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.results import Verdict, worst
from echolens.steps.forecast.band import band, consensus, drift
from echolens.steps.forecast.closed_loop import Loop, Starts, run_free
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast
from echolens.storage import under

MOST_TICKS = 50_000  # of each run's end; more no longer lowers the error
CHECKED_TICKS = 2048  # of another record's end, on which the next sample is predicted
UNLIKE = 3.0  # times the held-out error of that prediction
HARMLESS = 0.02  # such an error, in standard deviations of a signal's change over a tick


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Forecaster(ForecastingModel):
    """Each member gives the signals' change over a tick, and is fed its own predictions."""

    kind: ClassVar[str] = "forecaster"
    preference: ClassVar[int] = -1

    members: Sequence[ReservoirNetwork]
    recipe: Recipe
    sampling: Sampling
    washout: int
    horizon: float
    """That for which it was trained, and the default."""
    usual: Scaling
    """Each signal's mean and standard deviation."""
    varies: NDArray[np.bool_]
    lead_errors: Floats
    """The RMS error of held-out forecasts at each lead, in the signals as the reservoirs see them. NaN if unknown."""
    step_errors: Floats
    """The held-out RMS error of each signal's change over one tick, over that change's standard deviation."""
    bounds: dict[str, list[float]] = field(default_factory=dict)
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()

    @property
    def reads(self) -> Sequence[str]:
        return self.sampling.names

    @property
    def dt(self) -> float:  # type: ignore[override]  # a frozen model's attributes are never set
        return self.sampling.dt

    def forecast(
        self, recording: Recording, horizon: float | None = None, inputs: Mapping[str, ArrayLike] | None = None
    ) -> Forecast:
        """Continue `recording` for `horizon` units of time, with these future `inputs`."""
        options = ForecastOptions.parse({"horizon": horizon, "inputs": inputs or {}})
        recording, sampling = recording.distinct(), self.sampling
        values = table(recording, sampling.names)
        if len(recording) < FEWEST_SAMPLES:
            raise InputError(f"A forecaster continues a record of {FEWEST_SAMPLES} samples or more, not {len(values)}.")
        sampling.check_intervals(np.diff(recording.t))
        recent = slice(-max(self.washout, FEWEST_SAMPLES), None)
        outside = (values[recent] < sampling.low) | (values[recent] > sampling.high)
        faults = list(range_warnings(sampling.names, recording.t[recent], outside).values())
        misses = self._misses(changes(ticked(recording, sampling), len(sampling.measured)))
        if (unlike := misses > np.maximum(UNLIKE * self.step_errors, HARMLESS)).any():
            faults.append(
                f"The forecaster predicts the next sample of {sampling.measured[int(unlike.argmax())]} far worse "
                "here than in training, so this record is noisier or obeys other dynamics. Train on a record like it."
            )
        worse = float(np.max(misses / self.step_errors, initial=1, where=self.varies))
        return self.continued(recording, options, faults, worse)

    @float64
    def continued(
        self, recording: Recording, options: ForecastOptions, faults: Sequence[str] = (), worse: float = 1.0
    ) -> Forecast:
        """Without the checks of a new record. The held-out errors are taken to be so many times `worse` on it."""
        sampling, names, (inputs, outputs) = self.sampling, self.sampling.measured, self._scalings
        run, given = ticked(recording, sampling), recording.measured | recording.inputs
        options = options.model_copy(update={"horizon": options.horizon or self.horizon})
        span, driving = np.array([recording.t[0], run.targets[-1, -1]]), {name: given[name] for name in sampling.inputs}
        future = Future.after(span, sampling.dt, driving, options)
        below, above = drift(run.u[:, : len(names)], len(future.t))
        loop = Loop.of(sampling, inputs, outputs, self.usual, self.varies, (below, above))
        signals = inputs.first(len(names))

        past = inputs(changes(run, len(names)).u)
        fed = inputs(np.column_stack([np.tile(run.u[-1, : len(names)], (len(future.t), 1)), *future.inputs.values()]))
        start = Starts([(0, len(past))], fed[:1, : len(names)], fed[:, None, len(names) :])
        paths = np.array([run_free(m.reservoir, loop, m.readout[None], [past], start)[:, 0, 0] for m in self.members])
        best, errors = consensus(paths, loop), self.lead_errors[: len(future.t)]
        errors = np.minimum(worse * errors, np.maximum(errors, np.sqrt(2) * loop.usual.spread))
        drifted = np.linspace(0, below + above, len(best) + 1)[1:] / signals.spread
        width = np.hypot(band(errors, paths, loop), drifted)  # nothing in the record says whether a trend goes on

        findings: list[tuple[Verdict, str]] = [("poor_fit", fault) for fault in faults]
        if (lost := loop.astray(paths).mean(axis=0) > 0.5).any():
            # The mean and the band still hold for a signal that keeps to its range, but not for one that drifts.
            astray = (
                f"Most of the reservoirs go astray by t = {future.t[lost.argmax()]:.10g}, so the forecast "
                "falls back to the record's mean. Shorten the horizon, or forecast with equations."
            )
            findings.append(("poor_fit" if (below + above).any() else "ok", astray))
        if run.age[-1] < self.washout:
            unsettled = f"The reservoirs need {self.washout} samples without a gap at the record's end, to settle."
            findings.append(("poor_fit", f"{unsettled} Give a longer record, or end it before its last gap."))
        ends = np.transpose([self.bounds.get(name, [-np.inf, np.inf]) for name in names])
        states, low, high = (
            dict(zip(names, signals.undo(best + x).clip(*ends).T, strict=True)) for x in (0, -width, width)
        )
        return Forecast(
            method="reservoir",
            t=future.t,
            states=states,
            low=low,
            high=high,
            history_t=recording.t,
            history={name: given[name] for name in names},
            verdict=worst([self.verdict, *(verdict for verdict, _ in findings)]),
            warnings=(*future.warnings, *(text for _, text in findings), *self.warnings),
            time_unit=recording.time_unit,
            forecaster=self,
        )

    @property
    def _scalings(self) -> tuple[Scaling, Scaling]:
        return self.members[0].inputs, self.members[0].outputs

    @float64
    def _misses(self, run: TickedRun) -> Floats:
        """As `step_errors`, at the end of another record. Zero if it is too short to tell."""
        run = run.excerpt(max(len(run.u) - CHECKED_TICKS, 0), CHECKED_TICKS)
        errors = np.array([member.run(run.u) - run.targets for member in self.members]) / self._scalings[1].spread
        usable = (run.age >= self.washout) & np.isfinite(run.targets).all(axis=1)
        return np.asarray(
            np.sqrt(np.mean(errors[:, usable] ** 2, axis=(0, 1))) if usable.any() else 0 * self.step_errors
        )

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        header = {name: getattr(self, name) for name in ("washout", "horizon", "bounds", "verdict", "warnings")}
        header |= {"recipe": asdict(self.recipe), "sampling": asdict(self.sampling), "members": len(self.members)}
        own = {name: getattr(self, name) for name in _ARRAYS} | {
            "usual": np.array([self.usual.centre, self.usual.spread])
        }
        weights = {
            f"{n}.{name}": array for n, each in enumerate(self.members) for name, array in each.to_arrays().items()
        }
        return {"header": np.array(json.dumps(header)), **own, **weights}

    @classmethod
    @float64
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        header = json.loads(arrays["header"].item())
        recipe, sampling = Recipe(**header.pop("recipe")), Sampling(**header.pop("sampling"))
        sizes = len(sampling.names), len(sampling.measured)
        restored = partial(ReservoirNetwork.from_arrays, saved_reservoir(recipe, sizes[0]))
        members = [restored(under(str(n), arrays), *sizes) for n in range(header.pop("members"))]
        header |= {name: arrays[name] for name in _ARRAYS} | {"warnings": tuple(header["warnings"])}
        return cls(members=members, recipe=recipe, sampling=sampling, usual=Scaling(*arrays["usual"]), **header)


_ARRAYS = ("varies", "lead_errors", "step_errors")


def ticked(recording: Recording, sampling: Sampling) -> TickedRun:
    """With the measured signals and then the time as its targets."""
    return TickedRun.of(recording, np.column_stack([table(recording, sampling.measured), recording.t]), sampling)


def changes(run: TickedRun, signals: int) -> TickedRun:
    """Of the run's end: each tick's signals and the next tick's inputs, with the signals' change as the target."""
    run = run.excerpt(max(len(run.u) - MOST_TICKS, 0), MOST_TICKS)
    ahead = run.ahead()
    u = np.hstack([ahead.u[:, :signals], run.u[1:, signals:]])
    return TickedRun(u, ahead.targets[:, :signals] - u[:, :signals], ahead.age)
