"""Whether the data contradict a parameter that was given as known."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.marginal import rises
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.step import Step, solve

CLEAR = 5.0  # standard deviations


@dataclass(frozen=True)
class Contradiction:
    """What would happen if the parameter `name` were estimated too, to first order."""

    name: str
    value: float
    shift: Floats
    """How far each state (root mean square) and then each unknown would move."""


def contradiction(step: Step) -> Contradiction | None:
    """The known parameter that the data pull on hardest, if they clearly do (a score test)."""
    problem, scales, point = step.objective.problem, step.objective.scales, step.point
    values = dict(zip(problem.system.defaults, point.values, strict=True))
    known = [name for name in values if name not in problem.unknowns]
    if not known:
        return None
    sizes = np.append(scales.parameters, [abs(values[name]) or 1.0 for name in known])
    opened = replace(problem, unknowns=(*problem.unknowns, *known))
    objective = replace(step.objective, problem=opened, scales=replace(scales, parameters=sizes), tilt=0.0)
    # A slope may not exist, as that of x**p along p where x is negative.
    jacobian = objective.linearise(point)
    for slopes in jacobian.flow, jacobian.sensing, jacobian.columns:
        np.nan_to_num(slopes, copy=False, posinf=0, neginf=0)
    wide = solve(objective, point, jacobian, frozen=True)
    # Each row raises one known parameter by its standard deviation, with the unknowns following.
    count, directions = len(problem.unknowns), np.zeros((len(known), len(sizes)))
    for column, direction in enumerate(directions, count):
        kept = [*range(count), column]
        covariance = Posterior(replace(wide, information=wide.information[np.ix_(kept, kept)])).parameters
        direction[kept] = covariance[-1] / np.sqrt(covariance[-1, -1])
    pulls = -directions @ np.einsum("ki,kic->c", wide.residuals, wide.projected)
    if np.abs(pulls).max() > CLEAR:
        pulls -= rises(wide, directions) / 2
    strongest = int(np.abs(pulls).argmax())
    if not abs(pulls[strongest]) > CLEAR:
        return None
    change, name = pulls[strongest] * directions[strongest], known[strongest]
    moves = np.sqrt(np.mean((wide.response @ change) ** 2, axis=0))
    return Contradiction(name, values[name] + change[count + strongest], np.append(moves, np.abs(change[:count])))
