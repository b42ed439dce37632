"""What a reservoir learns from after a fit: the solved runs, and simulations of the fitted equations."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from echolens.interfaces.system import PhysicsResidual
from echolens.observers.changes import WINDOW
from echolens.observers.kalman.model import StochasticModel
from echolens.observers.kalman.simulation import LONGEST, simulations
from echolens.observers.labelled import Labelled
from echolens.recording import Recording
from echolens.registry import DEFAULT_RECIPE, Recipe

if TYPE_CHECKING:
    from echolens.observers.reservoir import ReservoirObserver

SAMPLES = 60_000  # recorded and simulated together; more lowers a reservoir's error by a few percent
CHANGED_SAMPLES = 150_000
CHANGE = 0.03  # the usual share by which a constant is moved, to teach the reservoir what that looks like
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
    faithful: bool = True
    """Whether the record is known to be like the simulations, so that their errors hold for new data."""
    watched: bool = True
    """Whether a filter will tell when the constants change. Otherwise the reservoir must."""

    @property
    def samples(self) -> int:
        return sum(len(run.states) for run in self.runs)

    @cached_property
    def reservoir(self) -> "ReservoirObserver":
        """Trained when first asked for."""
        from echolens.observers.fitting import fit_reservoir, with_change_test  # Equinox loads only for a reservoir

        wanted = min(SIMULATED_A_SAMPLE * self.samples, SAMPLES - self.samples)
        simulated = list(simulations(self.model, self.runs, wanted, self.seed)) if self.model else []
        found = fit_reservoir(self.runs, tuple(self.system.states), self.recipe, self.seed, simulated)
        if not (simulated and self.faithful):
            spread = np.nanstd(np.vstack([run.states for run in self.runs]), axis=0)
            missed = np.hypot(spread * list(found.held_out.values()), [self.solved_sd.get(n, 0) for n in found.targets])
            found = replace(
                found, sd=dict(zip(found.sd, np.fmax(missed, list(found.sd.values())).tolist(), strict=True))
            )
        if self.model and not self.watched and (changed := list(self._changed(self.model))):
            found = with_change_test(found, list(self.system.defaults), changed, [*self.runs, *simulated])
        return replace(found, bounds=self.system.written_bounds)

    def _changed(self, model: StochasticModel) -> Iterator[Labelled]:
        """Simulations with every constant moved at random, known or not, and labelled with those moves."""
        random, numbers = np.random.default_rng(self.seed), model.numbers
        length = min(max(len(run.states) for run in self.runs), LONGEST)
        for _ in range(CHANGED_SAMPLES // length if len(numbers.values) and length > 2 * WINDOW else 0):
            moves = random.standard_normal(len(numbers.values))
            moved = replace(model, numbers=numbers._replace(values=numbers.values * np.exp(CHANGE * moves)))
            for run, _ in simulations(moved, self.runs, 1, int(random.integers(2**32))):
                yield Labelled(run, np.tile(moves, (len(run), 1)))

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
