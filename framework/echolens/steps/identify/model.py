"""What an identification returns: a linear system, what is known of it, and how it runs."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens.arrays import Floats
from echolens.charts import Panel
from echolens.estimates import Prediction
from echolens.interfaces.model import History, IdentifiedModel
from echolens.recording import Recording
from echolens.results import Estimate, Verdict, worst
from echolens.steps.identify import charts, equation, export, saving, tables
from echolens.steps.identify.figures import Decay, Figures, Mode, Zero, shares_of
from echolens.steps.identify.fitted import FittedRun, OneStepAhead
from echolens.steps.identify.simulation import RecordEnds, Start, input_rows
from echolens.steps.identify.spread import Disturbance, model_variance
from echolens.steps.identify.state_space import StateSpace, Uncertainty
from echolens.steps.identify.stream import LinearStream
from echolens.steps.identify.verdict import misfits, open_gains, undetermined

if TYPE_CHECKING:
    from echolens.steps.identify.network import LinearRnn


class Pruning(NamedTuple):
    """The network's transition matrix on either side of pruning, in the network's own basis."""

    before: Floats
    after: Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LinearModel(IdentifiedModel):
    """A linear system, and how it fits its records. Build one with `from_state_space` or `from_runs`."""

    kind: ClassVar[str] = "linear"

    system: StateSpace
    deviations: Uncertainty
    disturbance: Disturbance
    figures: Figures
    ends: RecordEnds
    """Of the last run, which simulations and forecasts carry on from."""
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    dt: float
    time_unit: str | None = None
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()
    runs: tuple[FittedRun, ...] = ()
    """These and the fields below are not saved with the model."""
    evidence: dict[int, float] = field(default_factory=dict)
    """The score of each order that was tried, such as its BIC. Lower is better."""
    pruning: Pruning | None = None
    show_pruning: bool = False
    """Whether the weights in `pruning` are what decided the order, and so belong in the report."""

    @classmethod
    def from_state_space(
        cls,
        recording: Recording,
        system: StateSpace,
        *,
        start: tuple[Floats, Floats, Floats] | None = None,
        **known: Any,
    ) -> Self:
        """Derive the modes, the fit and the verdict of `system` on `recording`, with the keywords of `from_runs`.

        `start` is the first state and each output's offset and drift; left out, it is fitted, with no drift.
        """
        return cls.from_runs([recording], system, starts=[start], **known)

    @classmethod
    def from_runs(
        cls,
        recordings: Sequence[Recording],
        system: StateSpace,
        *,
        starts: Sequence[tuple[Floats, Floats, Floats] | None] = (),
        deviations: Uncertainty | Floats | None = None,
        rivals: Iterable[tuple[StateSpace, Uncertainty]] = (),
        disturbance: Disturbance | None = None,
        filtered: Sequence[OneStepAhead] = (),
        evidence: Mapping[int, float] | None = None,
        pruning: tuple[Floats, Floats] | None = None,
        findings: Iterable[tuple[Verdict, str]] = (),
    ) -> Self:
        """The same for several runs of one system.

        `deviations` give the intervals, which also span those of the `rivals`. With a `disturbance` comes what its
        predictor `filtered` from each run. `findings` are the identifier's own verdicts and warnings.
        """
        last, nothing = recordings[-1], [None] * len(recordings)
        fits = zip(recordings, starts or nothing, filtered or nothing, strict=True)
        runs, waves = zip(*(FittedRun.of(run, system, start, seen) for run, start, seen in fits), strict=True)
        names, errors = (tuple(last.measured), tuple(last.inputs)), Uncertainty.of(system, deviations)
        scales = np.array([np.nanstd(np.concatenate([r.measured[y] for r in recordings])) for y in last.measured])
        figures = Figures.of(system, errors, names, last.dt, shares_of(system, np.hstack(waves), scales))
        left = {y: np.concatenate([r.recording.measured[y] - r.predicted[y] for r in runs]) for y in last.measured}
        stated = {} if filtered else last.noise
        figures = reduce(Figures.spanning, (Figures.of(*rival, names, last.dt) for rival in rivals), figures)
        span = max(run.t[-1] - run.t[0] for run in recordings)
        found = [*misfits(left, scales, stated), *undetermined(figures, span, last.time_unit), *findings]
        found += open_gains(figures)
        return cls(
            system=system,
            deviations=errors,
            disturbance=disturbance or Disturbance.white(np.array([np.nanmean(e**2) for e in left.values()])),
            figures=figures,
            ends=runs[-1].ends.covering([run.ends for run in runs]),
            outputs=names[0],
            inputs=names[1],
            dt=last.dt,
            time_unit=last.time_unit,
            verdict=worst(verdict for verdict, _ in found),
            warnings=tuple(warning for _, warning in found),
            runs=runs,
            evidence=dict(sorted((evidence or {}).items())),
            pruning=Pruning(*pruning) if pruning else None,
        )

    @property
    def order(self) -> int:
        """The number of states. Offsets, drifts, delays and the disturbance's own poles are not counted."""
        return len(self.system.a)

    @property
    def poles(self) -> NDArray[np.complex128]:
        """In continuous time, slowest first, conjugates included."""
        poles = self.system.eigen[0]
        return poles[np.lexsort((-poles.imag, np.abs(poles)))]

    @property
    def modes(self) -> tuple[Mode, ...]:
        """Largest share of the signal first, as are `decays`."""
        return self.figures.modes

    @property
    def decays(self) -> tuple[Decay, ...]:
        return self.figures.decays

    @property
    def gains(self) -> dict[str, dict[str, Estimate]]:
        """By output and then by input, as are `zeros`: the lasting change in one for a unit step in the other."""
        return self.figures.gains

    @property
    def zeros(self) -> dict[str, dict[str, tuple[Zero, ...]]]:
        return self.figures.zeros

    @property
    def dead_times(self) -> dict[str, Estimate]:
        """`delay`, with its intervals."""
        return self.figures.dead_times

    @property
    def delay(self) -> dict[str, float]:
        """The dead time of each input, in units of time."""
        return dict(zip(self.inputs, self.system.delay.tolist(), strict=True))

    @property
    def offset(self) -> dict[str, float]:
        """What each output reads with the state and the inputs at zero."""
        return dict(zip(self.outputs, self.ends.offset.tolist(), strict=True))

    @property
    def transition(self) -> Floats:
        """The step over `dt`; for one output, in the basis (y, y′, …)."""
        return equation.transition(self.system, self.dt)

    @property
    def equation(self) -> str:
        """The differential equation of each output."""
        return equation.equation(self.system, self.outputs, self.inputs, self.ends.offset)

    @property
    def t(self) -> Floats:
        """The times of the last run, which `measured` and `fitted` belong to."""
        return self.runs[-1].recording.t if self.runs else np.zeros(0)

    @property
    def measured(self) -> dict[str, Floats]:
        return self.runs[-1].recording.measured if self.runs else {}

    @property
    def fitted(self) -> dict[str, Floats]:
        return self.runs[-1].simulated if self.runs else {}

    def state_space(self, discrete: bool = False) -> tuple[Floats, Floats, Floats, Floats]:
        """A, B, C and D for scipy.signal or python-control, without `delay` and `offset`, which `to_control` keeps."""
        return export.matrices(self.system, self.dt if discrete else None)

    def to_control(self, discrete: bool = True) -> Any:
        """A python-control system with the delays, whose last input, `one`, carries the offsets."""
        return export.to_control(self.system, self.outputs, self.inputs, self.ends, self.dt if discrete else None)

    def network(self) -> "LinearRnn":
        """The model as an Equinox module that takes one step a sample."""
        from echolens.steps.identify.network import LinearRnn

        return LinearRnn(*self.system.discrete(self.dt))

    def simulate(self, recording: Recording, initial: ArrayLike | None = None) -> dict[str, Floats]:
        """Each output at the times of `recording`, from its inputs alone.

        Without an `initial` state, a free response and a recording that follows straight on from the
        fitted one carry on from it. Any other starts at rest.
        """
        t, u = recording.t, input_rows(recording, self.inputs)
        if initial is None:
            outputs = self.ends.start_of(self.system, t[0], self.dt).simulate(self.system, t, u)
        else:
            outputs = self.system.respond(t, u, np.asarray(initial, float)).outputs + self.ends.offset[:, None]
        return dict(zip(self.outputs, outputs, strict=True))

    def predict(self, recording: Recording) -> Prediction:
        """`simulate`, with the deviation of a measurement about it."""
        t, u = recording.t, input_rows(recording, self.inputs)
        follows = self.ends.followed_by(t[0], self.dt)
        unseen = t - self.ends.span[1] if follows else t - t[0] + np.ptp(self.ends.span)
        start = self.ends.start_of(self.system, t[0], self.dt)
        return self._prediction(start, t, u, unseen, self.range_warnings(recording))

    def forecast(self, t: Floats, inputs: Mapping[str, Floats]) -> Prediction:
        u = np.reshape([inputs[name] for name in self.inputs], (len(self.inputs), len(t)))
        return self._prediction(self.ends.end(), t, u, t - self.ends.span[1])

    def extend(self, t: ArrayLike) -> dict[str, Floats]:
        """Each output at the times `t` after the fitted record, with the inputs held at their last values."""
        times = np.asarray(t, float)
        held = np.repeat(self.ends.last_inputs[:, -1:], len(times), axis=1)
        return dict(zip(self.outputs, self.ends.end().simulate(self.system, times, held), strict=True))

    def stream(self) -> LinearStream:
        """`simulate`, a sample at a time."""
        return LinearStream(self)

    def range_warnings(self, recording: Recording) -> tuple[str, ...]:
        """One for each input of `recording` that goes far outside the range that was fitted."""
        return self.ends.range_warnings(self.inputs, input_rows(recording, self.inputs))

    def outside(self, recording: Recording) -> NDArray[np.bool_]:
        return np.asarray(self.ends.outside(input_rows(recording, self.inputs)).any(axis=0))

    def history(self) -> History:
        last_inputs = dict(zip(self.inputs, self.ends.last_inputs[:, -1].tolist(), strict=True))
        if self.runs:
            return History(self.t, self.measured, last_inputs)
        return History(self.ends.span, dict.fromkeys(self.outputs, np.full(2, np.nan)), last_inputs)

    def summary(self) -> dict[str, Any]:
        return tables.summary(self)

    def headlines(self) -> dict[str, str]:
        return tables.headlines(self)

    def columns(self) -> dict[str, Any]:
        """The fitted signals."""
        return tables.columns(self)

    def charts(self) -> Iterator[Panel]:
        return charts.panels(self)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that `from_arrays` needs, as arrays of numbers or text."""
        return saving.to_arrays(self)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        return cls(**saving.fields_from(arrays))

    def _prediction(
        self, start: Start, t: Floats, u: Floats, unseen: Floats, warnings: tuple[str, ...] = ()
    ) -> Prediction:
        """`unseen` is the time since the disturbance was last measured."""
        with np.errstate(over="ignore", invalid="ignore"):
            best = start.simulate(self.system, t, u)
            doubt = model_variance(self.system, self.deviations, start, t, u)
            sd = np.sqrt(self.disturbance.variance(unseen) + doubt)
        values, spreads = (dict(zip(self.outputs, rows, strict=True)) for rows in (best, sd))
        return Prediction(t, values, spreads, warnings)
