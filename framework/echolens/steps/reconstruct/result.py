"""What a reconstruction returns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.charts import Panel
from echolens.dynamics.integrators import Scheme
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Recording
from echolens.results import Estimate, Result, Verdict, side_by_side
from echolens.steps.reconstruct.charts import panels

if TYPE_CHECKING:
    from echolens.observers.observer import Observer

MOST_SIGNALS_SHOWN = 8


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
    noise: dict[str, float] = field(default_factory=dict)
    model_error: dict[str, float] = field(default_factory=dict)
    """The standard deviation of each equation's error over one sampling interval."""
    outliers: dict[str, int] = field(default_factory=dict)
    """How many samples of each sensor were left out."""
    unidentifiable: tuple[str, ...] = ()
    end_covariance: Floats | None = None
    """Of the last sample's states followed by `parameters`."""
    observer: "Observer | None" = None
    time_unit: str | None = None
    recordings: Sequence[Recording] = ()
    """The runs. `reconstruct` fills in this and `time_unit`."""

    @property
    def values(self) -> dict[str, float]:
        """Every parameter, known or estimated."""
        return self.system.values | {name: estimate.value for name, estimate in self.parameters.items()}

    def summary(self) -> dict[str, Any]:
        return {
            "parameters": {name: vars(estimate).copy() for name, estimate in self.parameters.items()},
            "noise": self.noise,
            "model_error": self.model_error,
            "outliers": self.outliers,
            "unidentifiable": list(self.unidentifiable),
            "integrator": self.scheme.method,
            "substeps": self.scheme.substeps,
        }

    def headlines(self) -> dict[str, str]:
        hidden = [name for name in self.sd if name not in self.measured][:MOST_SIGNALS_SHOWN]
        noise = list(self.noise)[:MOST_SIGNALS_SHOWN]
        return {
            **{name: str(estimate) for name, estimate in self.parameters.items()},
            **{f"hidden {name}": f"± {np.median(self.sd[name]):.2g} (median sd)" for name in hidden},
            **{f"noise of {name}": f"{self.noise[name]:.3g}" for name in noise},
            **{f"outliers in {name}": str(self.outliers[name]) for name in noise if self.outliers.get(name)},
            "integrator": self.scheme.method,
        }

    def columns(self) -> dict[str, Any]:
        run = {"run": self.run} if self.run.any() else {}
        sd = {f"{name}_sd": values for name, values in self.sd.items()}
        return side_by_side({"t": self.t, **run}, self.states, sd)

    def charts(self) -> Iterator[Panel]:
        return panels(self)
