"""Standard deviations: the posterior's, widened for short records and for whatever misfit remains."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtrit

from echolens.arrays import Floats
from echolens.reconstruction.trajectory.newton import Step, minimise
from echolens.reconstruction.trajectory.tightening import STEPS, TIGHTEN
from echolens.reconstruction.trajectory.evidence import LEAST_NOISE
from echolens.reconstruction.trajectory.posterior import Posterior, spread

Z95 = float(ndtri(0.975))


@dataclass(frozen=True)
class Deviations:
    """± 1.96 of these is a 95% interval."""

    states: Floats
    parameters: Floats
    end: Floats
    """The covariance of the last node's states, followed by the unknowns."""

    @classmethod
    def of(cls, posterior: Posterior, widening: float, doubts: list[Floats]) -> "Deviations":
        """Each of `doubts` is how far the states and unknowns would move under another plausible model."""
        step = posterior.step
        problem, scales = step.objective.problem, step.objective.scales
        if np.isnan(problem.noise).any():
            widening *= stdtrit(problem.freedom, 0.975) / Z95
        extra = np.square(LEAST_NOISE * np.append(scales.states, scales.parameters))
        extra += np.square(doubts).sum(axis=0)
        size = len(scales.states)
        states = widening**2 * (posterior.own_variance + spread(step.response, posterior.parameters))
        joint = np.vstack([-step.response[-1], np.eye(len(problem.free))])
        end = joint @ posterior.parameters @ joint.T
        end[:size, :size] += posterior.blocks[0][-1]
        end = widening**2 * end + np.diag(extra)
        return cls(np.sqrt(states + extra[:size]), np.sqrt(np.diag(end)[size:]), end)


def shift_if_tighter(step: Step) -> Floats:
    """How far the states and unknowns move with the equations a stage tighter, which few samples cannot rule out."""
    objective = step.objective
    levels = replace(objective.levels, model_error=objective.levels.model_error / TIGHTEN)
    return step.point.apart(minimise(replace(objective, levels=levels), step.point, STEPS, gain=None).point, objective.problem.free)
