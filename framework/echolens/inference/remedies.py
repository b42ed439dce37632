"""What one more sensor, or one more known value, would settle of all that a record leaves undetermined.

Each is tried on the fit's own trajectory, as if it had been there from the start.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress, islice
from typing import Literal

import numpy as np

from echolens.inference.estimation import Estimation
from echolens.inference.identifiability import blind, mirrored, traded
from echolens.inference.likelihood import Solution
from echolens.inference.model import Model
from echolens.inference.noise import Noise
from echolens.inference.optimisation import Fit
from echolens.inference.posterior import Posterior
from echolens.inference.unknowns import Diverged

VAGUE = 0.5  # in sizes: a deviation that determines nothing
KNOWN = 1e-6  # of a value: the deviation of one that is known
MOST_TRIALS, MOST_NODES = 8, 200_000  # of each kind, and in all those of one kind together


@dataclass(frozen=True)
class Suggestion:
    """A state to measure, as well as the present sensors measure theirs, or a parameter to find out by other means."""

    kind: Literal["sensor", "value"]
    name: str
    settles: tuple[str, ...]
    leaves: tuple[str, ...]
    """What would still be undetermined."""
    deviation: float
    """The largest standard deviation that would remain in what it settles, as a share of that one's size."""


def suggestions(found: Estimation, undetermined: Collection[str]) -> list[Suggestion]:
    """Best first. There are none where the cause is one that neither can mend, such as feedback."""
    listed = []
    with suppress(Diverged):
        ties = [found.apart(tie) for tie in found.ties]
        now = _deviations(found.fit, ties, "")
        names = [name for name in undetermined if now.get(name, 0) > VAGUE]
        for kind, name, fit in _trials(found.fit, names) if names else ():
            with suppress(Diverged):
                left = _deviations(fit, ties, name)
                settles = tuple(each for each in names if left[each] <= VAGUE)
                if settles not in [(), (name,)] or len(settles) == len(names):
                    leaves = tuple(each for each in undetermined if each not in settles)
                    listed.append(Suggestion(kind, name, settles, leaves, max(left[each] for each in settles)))
    return sorted(listed, key=lambda each: (len(each.leaves), each.deviation))


def _trials(fit: Fit, names: list[str]) -> Iterator[tuple[Literal["sensor", "value"], str, Fit]]:
    model, most = fit.model, int(np.clip(MOST_NODES // len(fit.model.grid), 1, MOST_TRIALS))
    hidden = sorted(compress(model.system.states, model.hidden), key=lambda state: state not in names)
    yield from (("sensor", state, _measuring(fit, state)) for state in hidden[:most])
    shared = (name for name in names if name in model.system.unknowns and not model.system.unknowns[name].per_run)
    yield from (("value", name, _knowing(fit, name)) for name in islice(shared, most))


def _measuring(fit: Fit, state: str) -> Fit:
    """With a sensor more, which reads wherever another does."""
    grid, noise, column = fit.model.grid, fit.noise, list(fit.model.system.states).index(state)
    size, more = noise.scales.states[column], [(0, 0), (0, 1)]
    wider = replace(
        grid,
        sensors=(*grid.sensors, state),
        z=np.column_stack([grid.z, np.where(grid.seen.any(axis=1), fit.point.states[:, column], np.nan)]),
        deviations=np.pad(grid.deviations, more, constant_values=np.nan),
    )
    noise = replace(
        noise,
        scales=replace(noise.scales, sensors=np.append(noise.scales.sensors, size)),
        white=np.append(noise.white, (noise.relative(grid) * size) ** 2),
        growth=np.append(noise.growth, 0),
        colour=np.append(noise.colour, 0),
        persistence=np.append(noise.persistence, 0),
        outliers=np.pad(noise.outliers, more),
        power=np.pad(noise.power, more) if np.ndim(noise.power) else noise.power,
    )
    return _at(fit, replace(fit.model, grid=wider), noise)


def _knowing(fit: Fit, parameter: str) -> Fit:
    unknowns, [entry] = fit.model.unknowns, fit.model.entries([parameter])
    quantities, column = list(unknowns.quantities), unknowns.owner[entry]
    prior = fit.point.theta[entry], KNOWN * unknowns.scale(fit.point.theta)[entry]
    quantities[column] = replace(quantities[column], prior=prior)
    return _at(fit, replace(fit.model, unknowns=replace(unknowns, quantities=tuple(quantities))), fit.noise)


def _at(fit: Fit, model: Model, noise: Noise) -> Fit:
    solution = Solution(model.linearise(fit.point), noise)
    return Fit(solution, (), *solution.normal, np.zeros(len(model.unknowns)))


def _deviations(fit: Fit, ties: list[list[str]], known: str) -> dict[str, float]:
    """Of each state and parameter, in sizes. It is infinite for those that a symmetry or a rival leaves open."""
    model, posterior = fit.model, Posterior.of(fit.solution)
    states = np.quantile(posterior.variance(posterior.covariance), 0.75, axis=0) ** 0.5 / fit.noise.scales.states
    entries = np.diag(posterior.covariance) ** 0.5 / model.unknowns.scale(fit.point.theta)
    found = dict(zip(model.system.states, states.tolist(), strict=True))
    found |= {name: float(entries[model.entries([name])].max()) for name in model.system.unknowns}
    twofold = [name for names in [mirrored(fit), *ties] if known not in names for name in names]
    return found | dict.fromkeys({*blind(fit), *traded(fit), *twofold} - {known}, np.inf)
