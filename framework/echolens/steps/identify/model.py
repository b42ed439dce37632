"""What an identification returns."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import astuple, dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from echolens.arrays import Floats
from echolens.charts import Panel
from echolens.errors import InputError
from echolens.estimates import Prediction
from echolens.interfaces.model import History, IdentifiedModel
from echolens.recording import Recording
from echolens.results import Z95, Estimate, Verdict, side_by_side, worst
from echolens.steps.identify import equation
from echolens.steps.identify.charts import panels
from echolens.steps.identify.modes import Decay, Mode, modes_and_decays
from echolens.steps.identify.simulation import Run, fit_start, input_rows
from echolens.steps.identify.state_space import StateSpace
from echolens.steps.identify.stream import LinearStream
from echolens.steps.identify.verdict import misfits, undetermined

if TYPE_CHECKING:
    from echolens.steps.identify.network import LinearRnn

MOST_MODES_SHOWN = 8


class Pruning(NamedTuple):
    """The network's transition matrix on either side of pruning, in the network's own basis."""

    before: Floats
    after: Floats


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class LinearModel(IdentifiedModel):
    """A linear system, and how it fits the recording. Build one with `from_state_space`."""

    kind: ClassVar[str] = "linear"

    system: StateSpace
    outputs: tuple[str, ...]
    inputs: tuple[str, ...]
    dt: float
    run: Run
    modes: tuple[Mode, ...]
    """Largest share of the signal first."""
    decays: tuple[Decay, ...]
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()
    t: Floats = field(default_factory=lambda: np.zeros(0))
    measured: dict[str, Floats] = field(default_factory=dict)
    """The samples that were fitted, at `t`. They and the fields below are not saved with the model."""
    fitted: dict[str, Floats] = field(default_factory=dict)
    evidence: dict[int, float] = field(default_factory=dict)
    """The score of each order that was tried, such as its BIC. Lower is better."""
    pruning: Pruning | None = None

    @classmethod
    def from_state_space(
        cls,
        recording: Recording,
        system: StateSpace,
        *,
        start: tuple[Floats, Floats, Floats] | None = None,
        deviations: Floats | None = None,
        evidence: Mapping[int, float] | None = None,
        pruning: tuple[Floats, Floats] | None = None,
        findings: Iterable[tuple[Verdict, str]] = (),
    ) -> Self:
        """Derive the modes, the fit and the verdict of `system` on `recording`.

        `start` is the first state and each output's offset and drift; left out, it is fitted, with no drift.
        `deviations`, of shape (k, order, order), are independent errors of `system.a` of one standard
        deviation each, and give the intervals. `findings` are the identifier's own verdicts and warnings.
        """
        t, u = recording.t, input_rows(recording, tuple(recording.inputs))
        y = np.array(list(recording.measured.values()))
        if system.d.shape != (len(y), len(u)):
            raise InputError(f"The recording needs a model with {len(y)} outputs and {len(u)} inputs.")
        initial, offset, drift = start or fit_start(system, t, u, y)
        response = system.respond(t, u, initial)
        run = Run.of(system, t, u, response, offset, drift)
        fitted = dict(zip(recording.measured, response.outputs + run.baseline(t), strict=True))
        modes, decays = modes_and_decays(system, deviations, response, y)
        found = [*misfits(recording.measured, fitted, recording.noise), *undetermined(modes), *findings]
        return cls(
            system=system,
            outputs=tuple(recording.measured),
            inputs=tuple(recording.inputs),
            dt=recording.dt,
            run=run,
            modes=modes,
            decays=decays,
            verdict=worst(verdict for verdict, _ in found),
            warnings=tuple(warning for _, warning in found),
            t=t,
            measured=recording.measured,
            fitted=fitted,
            evidence=dict(sorted((evidence or {}).items())),
            pruning=Pruning(*pruning) if pruning else None,
        )

    @property
    def order(self) -> int:
        """The number of states. Offsets, drifts and delays are not counted."""
        return len(self.system.a)

    @property
    def poles(self) -> NDArray[np.complex128]:
        """In continuous time, slowest first, conjugates included."""
        poles = self.system.eigen[0]
        return poles[np.lexsort((-poles.imag, np.abs(poles)))]

    @property
    def transition(self) -> Floats:
        """The step over `dt`; for one output, in the basis (y, y′, …)."""
        return equation.transition(self.system, self.dt)

    @property
    def equation(self) -> str:
        """The differential equation of each output."""
        return equation.equation(self.system, self.outputs, self.inputs, self.run.offset)

    @property
    def delay(self) -> dict[str, float]:
        """The dead time of each input, in units of time."""
        return dict(zip(self.inputs, self.system.delay.tolist(), strict=True))

    @property
    def offset(self) -> dict[str, float]:
        """What each output reads with the state and the inputs at zero."""
        return dict(zip(self.outputs, self.run.offset.tolist(), strict=True))

    def state_space(self, discrete: bool = False) -> tuple[Floats, Floats, Floats, Floats]:
        """A, B, C and D for scipy.signal or python-control, without `delay` and `offset`.

        Those libraries want an input, so a free response gets one that does nothing.
        """
        system = self.system
        if not self.inputs:
            system = StateSpace(a=system.a, b=np.zeros((self.order, 1)), c=system.c)
        return system.discrete(self.dt) if discrete else (system.a, system.b, system.c, system.d)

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
            outputs = self.run.start_of(self.system, t[0], self.dt).simulate(self.system, t, u)
        else:
            outputs = self.system.respond(t, u, np.asarray(initial, float)).outputs + self.run.offset[:, None]
        return dict(zip(self.outputs, outputs, strict=True))

    def range_warnings(self, recording: Recording) -> tuple[str, ...]:
        """One for each input of `recording` that goes far outside the range that was fitted."""
        return self.run.range_warnings(self.inputs, input_rows(recording, self.inputs))

    def outside(self, recording: Recording) -> NDArray[np.bool_]:
        return np.asarray(self.run.outside(input_rows(recording, self.inputs)).any(axis=0))

    def history(self) -> History:
        last_inputs = dict(zip(self.inputs, self.run.last_inputs[:, -1].tolist(), strict=True))
        if self.measured:
            return History(self.t, self.measured, last_inputs)
        return History(self.run.span, dict.fromkeys(self.outputs, np.full(2, np.nan)), last_inputs)

    def forecast(self, t: Floats, inputs: Mapping[str, Floats]) -> Prediction:
        """The deviations hold the misfit to the record, and the drift in phase that the modes' intervals allow."""
        u = np.reshape([inputs[name] for name in self.inputs], (len(self.inputs), len(t)))
        best = self.run.carry_on(self.system, t, u)
        misfit = [np.nanstd(self.measured[y] - self.fitted[y]) if self.fitted else np.nan for y in self.outputs]
        rates = [(mode.share, mode.frequency_hz) for mode in self.modes]
        rates += [(decay.share, decay.rate) for decay in self.decays]
        drift = np.sqrt(np.nansum([share * ((x.high - x.low) / (2 * x.value)) ** 2 for share, x in rates if x.value]))
        slope = np.gradient(best, self.dt, axis=1) if len(t) > 1 else 0.0
        sd = np.hypot(np.array(misfit)[:, None], drift / Z95 * (t - self.run.span.mean()) * slope)
        return Prediction(t, dict(zip(self.outputs, best, strict=True)), dict(zip(self.outputs, sd, strict=True)))

    def stream(self) -> LinearStream:
        """`simulate`, a sample at a time."""
        return LinearStream(self)

    def extend(self, t: ArrayLike) -> dict[str, Floats]:
        """Each output at the times `t` after the fitted record, with the inputs held at their last values."""
        times = np.asarray(t, float)
        held = np.repeat(self.run.last_inputs[:, -1:], len(times), axis=1)
        return dict(zip(self.outputs, self.run.carry_on(self.system, times, held), strict=True))

    def summary(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "poles": [[pole.real, pole.imag] for pole in self.poles.tolist()],
            "modes": [_figures(mode) for mode in self.modes],
            "decays": [_figures(decay) for decay in self.decays],
            "transition": self.transition.tolist(),
            "equation": self.equation,
            "delay": self.delay,
            "offset": self.offset,
            "drift": dict(zip(self.outputs, self.run.drift.tolist(), strict=True)),
            "state_space": {name: getattr(self.system, name).tolist() for name in "abcd"},
            "hold": self.system.hold,
        }

    def headlines(self) -> dict[str, str]:
        rows = {"order": str(self.order)}
        for number, mode in enumerate(self.modes[:MOST_MODES_SHOWN], 1):
            rows[f"mode {number} frequency"] = f"{_text(mode.frequency_hz)} Hz, {mode.share:.1%} of the signal"
            rows[f"mode {number} damping ratio"] = _text(mode.damping_ratio)
        for number, decay in enumerate(self.decays[:MOST_MODES_SHOWN], 1):
            rows[f"decay {number} rate"] = f"{_text(decay.rate)} /s, {decay.share:.1%} of the signal"
        rows |= {f"delay of {name}": f"{delay:.6g} s" for name, delay in self.delay.items() if delay}
        lines = self.equation.split("\n")[:MOST_MODES_SHOWN]
        return rows | {f"equation of {name}": line for name, line in zip(self.outputs, lines, strict=False)}

    def columns(self) -> dict[str, Any]:
        """The fitted signals."""
        return side_by_side({"t": self.t}, self.fitted)

    def charts(self) -> Iterator[Panel]:
        return panels(self)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """All that `from_arrays` needs, as arrays of numbers or text."""
        parts = {
            **{name: getattr(self.system, name) for name in (*"abcd", "delay", "hold")},
            **self.run._asdict(),
            **{name: np.array(getattr(self, name), str) for name in ("outputs", "inputs", "warnings")},
            "verdict": self.verdict,
            "dt": self.dt,
            "modes": [np.hstack(astuple(mode)) for mode in self.modes],
            "decays": [np.hstack(astuple(decay)) for decay in self.decays],
        }
        return {name: np.asarray(value) for name, value in parts.items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        matrices = {name: arrays[name] for name in (*"abcd", "delay")}
        return cls(
            system=StateSpace(**matrices, hold=arrays["hold"].item()),
            outputs=tuple(arrays["outputs"].tolist()),
            inputs=tuple(arrays["inputs"].tolist()),
            dt=arrays["dt"].item(),
            run=Run(*(arrays[name] for name in Run._fields)),
            modes=tuple(Mode(Estimate(*r[:3]), Estimate(*r[3:6]), r[6]) for r in arrays["modes"].tolist()),
            decays=tuple(Decay(Estimate(*row[:3]), row[3]) for row in arrays["decays"].tolist()),
            verdict=arrays["verdict"].item(),
            warnings=tuple(arrays["warnings"].tolist()),
        )


def _text(estimate: Estimate) -> str:
    return f"{estimate.value:.7g}" if np.isnan(estimate.low) else str(estimate)


def _figures(pole: Mode | Decay) -> dict[str, Any]:
    """Strict JSON has no NaN, so an unknown interval has ends of None."""
    return {
        name: {end: None if np.isnan(x) else x for end, x in vars(figure).items()}
        if isinstance(figure, Estimate)
        else figure
        for name, figure in vars(pole).items()
    }
