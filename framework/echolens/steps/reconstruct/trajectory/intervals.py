"""Standard deviations: the posterior's, widened for short records and for whatever misfit remains."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from echolens.arrays import Floats
from echolens.results import Z95
from echolens.steps.reconstruct.trajectory.balancing import balanceable
from echolens.steps.reconstruct.trajectory.constants import Contradiction
from echolens.steps.reconstruct.trajectory.evidence import LEAST_NOISE, Fit
from echolens.steps.reconstruct.trajectory.misfit import Misfit
from echolens.steps.reconstruct.trajectory.newton import minimise
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.tightening import TIGHTEN
from echolens.steps.reconstruct.trajectory.whiteness import Pattern


@dataclass(frozen=True)
class Deviations:
    """± 1.96 of these is a 95% interval."""

    posterior: Posterior
    widening: float
    doubt: Floats
    """For each state and then each unknown, the variance that other plausible models add."""
    sudden: Floats
    """For each node, the deviation in sizes that a knock or a wrong branch nearby adds."""

    @classmethod
    def of(
        cls, fit: Fit, posterior: Posterior, misfit: Misfit, pattern: Pattern, contradiction: Contradiction | None
    ) -> "Deviations":
        problem, scales = fit.objective.problem, fit.objective.scales
        student = stdtrit(problem.freedom, 0.975) / Z95 if np.isnan(problem.noise).any() else 1
        shifts = [LEAST_NOISE * np.append(scales.states, scales.parameters)]
        if contradiction:
            shifts.append(contradiction.shift)
        if pattern.systematic.any():
            shifts.append(_if_misplaced(fit, misfit))
        if not balanceable(fit):
            shifts.append(_if_tighter(fit))
        return cls(posterior, float(student * pattern.excess.max()), np.square(shifts).sum(axis=0), misfit.sudden)

    @cached_property
    def states(self) -> Floats:
        sizes = self.posterior.step.objective.scales.states
        variance = self.widening**2 * self.posterior.variance + self.doubt[: len(sizes)]
        variance += np.outer(sizes, self.sudden).T ** 2
        return np.asarray(np.sqrt(variance, out=variance))

    @property
    def parameters(self) -> Floats:
        return np.sqrt(np.diag(self.covariance(-1))[self.states.shape[1] :])

    def covariance(self, node: int) -> Floats:
        """Of the states at `node`, followed by the unknowns."""
        response = self.posterior.step.response[node]
        size, count = response.shape
        slopes = np.vstack([-response, np.eye(count)])
        joint = slopes @ self.posterior.parameters @ slopes.T
        joint[:size, :size] += self.posterior.blocks[0][node]
        return np.asarray(self.widening**2 * joint + np.diag(self.doubt))


def _if_misplaced(fit: Fit, misfit: Misfit) -> Floats:
    """A systematic error may sit in another equation than the fit put it in, and a hidden state takes it up."""
    problem, sizes = fit.objective.problem, fit.objective.scales.states
    errors = misfit.typical[: len(sizes)]
    return np.append(np.where(problem.hidden, errors.max(), errors) * sizes / 2, np.zeros(len(problem.free)))


def _if_tighter(fit: Fit) -> Floats:
    """A few samples cannot rule out that the equations are a stage tighter."""
    objective = fit.objective
    levels = replace(objective.levels, model_error=objective.levels.model_error / TIGHTEN)
    tighter = minimise(replace(objective, levels=levels, tilt=0.0), fit.origin)
    return fit.point.apart(tighter.point, objective.problem.free)
