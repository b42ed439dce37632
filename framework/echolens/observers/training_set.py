"""What a reservoir learns from after a fit: the solved runs, and simulations of the fitted equations."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echolens.interfaces.system import PhysicsResidual
from echolens.observers.kalman.model import StochasticModel
from echolens.observers.kalman.simulation import simulations
from echolens.observers.labelled import Labelled
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, Recipe

if TYPE_CHECKING:
    from echolens.observers.reservoir import ReservoirObserver

SAMPLES = 60_000  # recorded and simulated together; more lowers a reservoir's error by a few percent
SIMULATED_A_SAMPLE = 200  # the most, since each simulation of a short record is as short, and has its own overhead


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    system: PhysicsResidual
    model: StochasticModel | None
    """Without one, there are no simulations."""
    runs: Sequence[Labelled]
    solved_sd: Mapping[str, float]
    """The usual deviation of each solved state, which adds to the reservoir's own."""
    seed: int
    recipe: Recipe = DEFAULT_RECIPE

    @property
    def samples(self) -> int:
        return sum(len(run.states) for run in self.runs)

    @cached_property
    def reservoir(self) -> "ReservoirObserver":
        """Trained when first asked for."""
        from echolens.observers.fitting import fit_reservoir  # Equinox loads only for a reservoir

        wanted = min(SIMULATED_A_SAMPLE * self.samples, SAMPLES - self.samples)
        simulated = list(simulations(self.model, self.runs, wanted, self.seed)) if self.model else []
        found = fit_reservoir(self.runs, tuple(self.system.states), self.recipe, self.seed, simulated)
        sd = {name: float(np.hypot(own, self.solved_sd.get(name, 0))) for name, own in found.sd.items()}
        return replace(found, sd=sd).within(self.system)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Without the model, which a filter saves, and the recipe, which is then the default one."""
        runs, arrays = [], {}
        for number, (run, states) in enumerate(self.runs):
            runs.append({"measured": list(run.measured), "inputs": list(run.inputs), "conditions": run.conditions})
            arrays[str(number)] = np.column_stack([run.t, *run.measured.values(), *run.inputs.values(), states])
        header = {"runs": runs, "solved_sd": self.solved_sd, "seed": self.seed}
        return {"header": np.array(json.dumps(header)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], model: StochasticModel) -> Self:
        header, runs = json.loads(arrays["header"].item()), []
        for number, run in enumerate(header["runs"]):
            columns = iter(arrays[str(number)].T)
            t, *signals = next(columns), *({name: next(columns) for name in run[key]} for key in ("measured", "inputs"))
            runs.append(Labelled(Recording(t, *signals, conditions=run["conditions"]), np.column_stack(list(columns))))
        return cls(system=model.system, model=model, runs=runs, solved_sd=header["solved_sd"], seed=header["seed"])
