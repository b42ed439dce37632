"""What a reconstruction returns."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.charts import Panel
from echolens.dynamics.integrators import Scheme
from echolens.inference.noise import SensorNoise
from echolens.inference.remedies import Suggestion
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording
from echolens.results import Z95, Estimate, Result, Verdict, side_by_side
from echolens.steps.reconstruct.charts import panels

if TYPE_CHECKING:
    from echolens.observers.observer import Observer

MOST_SIGNALS_SHOWN = 8


@dataclass(frozen=True)
class Correction:
    """Something that was added to the model to explain the record."""

    kind: str
    """`delay`, `gain`, `offset`, `lag`, `drift`, `clipping`, `repeats` or `input noise`."""
    signal: str
    """The sensor, the input, or the parameter that drifts."""
    estimate: Estimate


@dataclass(frozen=True)
class Rival:
    """Another solution that fits about as well."""

    parameters: dict[str, float]
    log_likelihood: float


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Reconstruction(Result):
    """Every state at every sample. Several runs follow one another, and `run` tells them apart."""

    system: PhysicsResidual
    t: Floats
    run: NDArray[np.intp]
    states: dict[str, Floats]
    measured: dict[str, Floats]
    """The samples, by state or sensor."""
    fitted: dict[str, Floats]
    """What the states predict for each of `measured`."""
    inputs: dict[str, Floats]
    scheme: Scheme
    """The integrator that the equations were held to."""
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()
    sd: dict[str, Floats] = field(default_factory=dict)
    """The standard deviation of each state. The `adam` trainer gives none."""
    parameters: dict[str, Estimate] = field(default_factory=dict)
    """The estimated ones only; `values` has them all."""
    per_run: dict[str, tuple[Estimate, ...]] = field(default_factory=dict)
    """Each run's value of the parameters that have one. `parameters` has their mean."""
    derived: dict[str, Estimate] = field(default_factory=dict)
    correlation: dict[str, dict[str, float]] = field(default_factory=dict)
    corrections: tuple[Correction, ...] = ()
    rivals: tuple[Rival, ...] = ()
    log_likelihood: float | None = None
    log_evidence: float | None = None
    """With the unknowns integrated out. Of two models of the same samples, the one with more is the likelier."""
    noise: dict[str, float] = field(default_factory=dict)
    noise_model: dict[str, str] = field(default_factory=dict)
    """Of each sensor: `white`, `growing`, `coloured`, `growing and coloured`, `given`, `lognormal` or `poisson`."""
    noise_levels: dict[str, SensorNoise] = field(default_factory=dict)
    """The parts of `noise`, for the sensors whose levels were estimated."""
    process_noise: dict[str, float] = field(default_factory=dict)
    """The level of each equation's white noise, per √time."""
    excess: float = 1.0
    """How many times the variance that the noise levels give the errors really have, where they are not white."""
    disturbance: dict[str, Floats] = field(default_factory=dict)
    """The process noise that acted before each sample, as a rate."""
    model_error: dict[str, float] = field(default_factory=dict)
    """The standard deviation of each equation's error over one sampling interval."""
    outliers: dict[str, int] = field(default_factory=dict)
    """How many samples of each sensor were left out."""
    unidentifiable: tuple[str, ...] = ()
    suggestions: tuple[Suggestion, ...] = ()
    """For what is undetermined: each sensor or known value that would settle it, best first."""
    end_covariance: Floats | None = None
    """Of the last sample's states followed by `parameters`."""
    observer: "Observer | None" = None
    time_unit: str | None = None
    recordings: Sequence[Recording] = ()
    """The runs. `reconstruct` fills in this and `time_unit`."""

    def band(self, name: str) -> tuple[Floats, Floats]:
        """The ends of a state's 95% band, within its bounds."""
        bounds, reach = self.system.state_bounds[:, list(self.system.states).index(name)], Z95 * self.sd[name]
        return np.clip(self.states[name] - reach, *bounds), np.clip(self.states[name] + reach, *bounds)

    @property
    def values(self) -> dict[str, float]:
        """Every parameter, known or estimated."""
        return self.system.values | {name: estimate.value for name, estimate in self.parameters.items()}

    @property
    def hold(self) -> dict[str, str]:
        """How each input runs between its samples."""
        return dict(zip(self.system.inputs, self.scheme.holds, strict=False))

    def summary(self) -> dict[str, Any]:
        runs = {name: {"runs": [_ends(estimate) for estimate in each]} for name, each in self.per_run.items()}
        return {
            "parameters": {name: _ends(estimate) | runs.get(name, {}) for name, estimate in self.parameters.items()},
            "derived": {name: _ends(estimate) for name, estimate in self.derived.items()},
            "correlation": self.correlation,
            "corrections": [{"kind": c.kind, "signal": c.signal, **_ends(c.estimate)} for c in self.corrections],
            "rivals": [asdict(rival) for rival in self.rivals],
            "log_likelihood": self.log_likelihood,
            "log_evidence": self.log_evidence,
            "noise": self.noise,
            "noise_model": self.noise_model,
            "process_noise": self.process_noise,
            "hold": self.hold,
            "model_error": self.model_error,
            "outliers": self.outliers,
            "unidentifiable": list(self.unidentifiable),
            "suggestions": [asdict(each) for each in self.suggestions],
            "integrator": self.scheme.method,
            "substeps": self.scheme.substeps,
        }

    def headlines(self) -> dict[str, str]:
        hidden = [name for name in self.sd if name not in self.measured][:MOST_SIGNALS_SHOWN]
        noise = list(self.noise)[:MOST_SIGNALS_SHOWN]
        kinds = {name: f" ({kind})" for name, kind in self.noise_model.items() if kind != "white"}
        disturbed = [name for name, level in self.process_noise.items() if level][:MOST_SIGNALS_SHOWN]
        return {
            **{
                name + " (mean of the runs)" * (name in self.per_run): str(found)
                for name, found in self.parameters.items()
            },
            **{name: str(estimate) for name, estimate in self.derived.items()},
            **{f"{c.kind} of {c.signal}": _amount(c.estimate) for c in self.corrections},
            **{f"hidden {name}": f"± {np.median(self.sd[name]):.2g} (median sd)" for name in hidden},
            **{f"noise of {name}": f"{self.noise[name]:.3g}{kinds.get(name, '')}" for name in noise},
            **{f"process noise in {name}": f"{self.process_noise[name]:.3g} per √time" for name in disturbed},
            **{f"hold of {name}": hold for name, hold in self.hold.items()},
            **{f"outliers in {name}": str(self.outliers[name]) for name in noise if self.outliers.get(name)},
            "integrator": self.scheme.method,
        }

    def columns(self) -> dict[str, Any]:
        run = {"run": self.run} if self.run.any() else {}
        sd = {f"{name}_sd": values for name, values in self.sd.items()}
        return side_by_side({"t": self.t, **run}, self.states, sd)

    def charts(self) -> Iterator[Panel]:
        return panels(self)


def _ends(estimate: Estimate) -> dict[str, Any]:
    """An end that the data leave open is None."""
    return {key: value if np.isfinite(value) else None for key, value in vars(estimate).items()}


def _amount(estimate: Estimate) -> str:
    return f"{estimate.value:.4g}" if estimate.low == estimate.high else str(estimate)
