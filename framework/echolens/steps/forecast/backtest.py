"""Training data for predicting the next sample, and the held-out forecasts that judge the result."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from echolens.arrays import Floats
from echolens.interfaces.reservoir import Reservoir
from echolens.observers.readout import RidgeRegression, Split
from echolens.steps.forecast.closed_loop import Loop, Starts, run_free

STARTS = 24
SCORED_STEPS = 200  # of each held-out forecast, when settings are compared
WORST_ERROR = 4.0  # in variances; a forecast is no more wrong for going further astray


@dataclass(frozen=True)
class Backtest:
    splits: Sequence[Split]
    loop: Loop
    starts: Starts
    truth: Floats
    """Of shape (steps, starts, signals); NaN past the end of a run or a gap."""

    @classmethod
    def of(cls, splits: Sequence[Split], loop: Loop, steps: int) -> "Backtest":
        """With forecasts of `steps` from places spread over the held-out ticks."""
        places = [(run, tick) for run, part in enumerate(splits) for tick in np.flatnonzero(part.held_out)]
        roomy = [(run, tick) for run, tick in places if tick + steps < len(splits[run].u)] or places
        chosen = [roomy[index] for index in np.linspace(0, len(roomy) - 1, STARTS, dtype=int)]
        signals, u, truth = len(loop.low), [], []
        for run, tick in chosen:
            part = splits[run]
            rows = np.minimum(tick + np.arange(steps + 1), len(part.u) - 1)
            sound = np.logical_and.accumulate((part.fitted | part.held_out)[rows[1:]] & (np.diff(rows) > 0))
            u.append(part.u[rows[:-1]])
            truth.append(np.where(sound[:, None], part.u[rows[1:], :signals], np.nan))
        fed = np.stack(u, axis=1)
        return cls(splits, loop, Starts(chosen, fed[0, :, :signals], fed[:, :, signals:]), np.stack(truth, axis=1))

    def forecasts(
        self, reservoir: Reservoir, regression: RidgeRegression, ridges: Sequence[float], steps: int
    ) -> Floats:
        """The held-out forecasts with each γ, by readouts that were not fitted there."""
        readouts = np.array([regression.fitted.solve(ridge) for ridge in ridges])
        starts = self.starts._replace(inputs=self.starts.inputs[:steps])
        return run_free(reservoir, self.loop, readouts, [part.u for part in self.splits], starts)

    def best_ridge(self, reservoir: Reservoir, regression: RidgeRegression, given: float | None) -> tuple[float, float]:
        """The γ whose forecasts have the least error, in the geometric mean over starts, and that error."""
        ridges = regression.fitted.ridges() if given is None else [given]
        paths = self.forecasts(reservoir, regression, ridges, SCORED_STEPS)
        errors = (paths - self.truth[:SCORED_STEPS, None]) / self.loop.usual.spread
        squares = np.nansum(np.minimum(errors**2, WORST_ERROR), axis=(0, 3))
        scores = np.exp(np.log(squares + np.finfo(float).tiny).mean(axis=1) / 2)
        return ridges[scores.argmin()], float(scores.min())
