"""What the recording could not determine even without noise: trade-offs, blind states and mirror images."""

from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.evidence import Fit, exact
from echolens.steps.reconstruct.trajectory.objective import Levels, Objective
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.problem import Point
from echolens.steps.reconstruct.trajectory.scales import VAGUE
from echolens.steps.reconstruct.trajectory.step import Diverged, solve
from echolens.steps.reconstruct.trajectory.tangents import Tangent

# An imagined recording that is almost perfect, in sizes. Tighter, and rounding would pass for information.
IDEAL_NOISE, IDEAL_MODEL_ERROR = 1e-4, 1e-5
FREE = 0.2  # in sizes: a deviation this large with ideal samples means that nothing fixes the value
ESCAPED = 1e3  # in ranges
MOST_MIRRORS, MIRROR_PROBES = 256, 4
SAME = 1e-9


def traded(fit: Fit) -> list[str]:
    """The states and unknowns that can change together and leave every sample as it is."""
    problem = fit.objective.problem
    if not (problem.hidden.any() or problem.unknowns):
        return []
    opening = 2 * problem.chunk
    # What the opening of a record determines, the whole does too.
    if len(problem.grid) > 2 * opening and _undetermined(fit, opening) == []:
        return []
    return _undetermined(fit, len(problem.grid)) or []


def _undetermined(fit: Fit, count: int) -> list[str] | None:
    scales = fit.objective.scales
    problem = replace(fit.objective.problem, grid=fit.objective.problem.grid[:count])
    point = Point(fit.point.states[:count], fit.point.values)
    if not exact(fit.objective):  # a trade-off maps solutions to solutions, so it shows only along a true one
        point = problem.solution(fit.objective.scheme, point)
        lost = ~(np.abs(point.states - scales.centre) < ESCAPED * scales.extent).all(axis=1)
        if lost.any():
            return _undetermined(fit, int(lost.argmax())) if lost.argmax() > 4 * scales.memory else None
    scales = replace(scales, likely_start=scales.centre, start_spread=VAGUE * scales.extent)
    slack = np.sqrt(max(1, count / 2000))  # rounding adds up along the record
    noise, model_error = slack * IDEAL_NOISE * scales.sensors, slack * IDEAL_MODEL_ERROR * scales.states
    levels = Levels(noise, np.zeros(len(noise)), model_error, fit.objective.levels.outliers[:count])
    ideal = Objective(problem, scales, fit.objective.scheme, levels)
    try:
        posterior = Posterior(solve(ideal, point, ideal.linearise(point), frozen=True))
    except Diverged:
        return None
    # The upper quartile: a state that is free only at the very start is soon forgotten.
    variances = np.append(np.quantile(posterior.variance, 0.75, axis=0), np.diag(posterior.parameters))
    free = np.sqrt(variances) > FREE * np.append(scales.states, scales.parameters)
    return [name for name, is_free in zip([*problem.system.states, *problem.unknowns], free, strict=True) if is_free]


def blind(fit: Fit) -> list[str]:
    """The states that nothing measured depends on, unless they follow from known initial values."""
    problem = fit.objective.problem
    flow, readings = _probe(fit, _scattered(fit), fit.point.values)
    drives, felt = (flow.by_state != 0).any(axis=0), (readings.by_state != 0).any(axis=(0, 1))
    while (more := felt | drives[felt].any(axis=0)).sum() > felt.sum():
        felt = more
    unseen = ~felt & np.isnan(problem.initial)
    return [name for name, is_blind in zip(problem.system.states, unseen, strict=True) if is_blind]


def mirrored(fit: Fit) -> list[str]:
    """Hidden states, and unknowns with them, whose signs can all be flipped without changing any sample."""
    problem, scales, point = fit.objective.problem, fit.objective.scales, fit.point
    size, free = len(scales.states), np.array(problem.free, int)
    states = np.flatnonzero(problem.hidden & (np.nan_to_num(problem.initial) == 0)).tolist()
    low, high = problem.bounds
    unknowns = (size + free[(low < -point.values[free]) & (-point.values[free] < high)]).tolist()
    subsets = chain.from_iterable(combinations(states + unknowns, k + 1) for k in range(len(states + unknowns)))
    flips = [flip for flip in [tuple(states), *islice(subsets, MOST_MIRRORS)] if flip and flip[0] < size]
    probes = np.arange(problem.chunk) % MIRROR_PROBES
    scattered = _scattered(fit)[probes]
    flow, readings = _probe(fit, scattered, point.values, probes)
    for first in range(0, len(flips), batch := problem.chunk // MIRROR_PROBES):
        signs = np.ones((problem.chunk, size + len(point.values)))
        for k, flip in enumerate(flips[first : first + batch]):
            signs[k * MIRROR_PROBES : (k + 1) * MIRROR_PROBES, flip] = -1
        image, seen = _probe(fit, signs[:, :size] * scattered, signs[:, size:] * point.values, probes)
        same = (np.abs(signs[:, :size] * image.value - flow.value) / scales.states).max(axis=1) <= SAME
        same &= (np.abs(seen.value - readings.value) <= SAME * scales.sensors).all(axis=1)
        for k, flip in enumerate(flips[first : first + batch]):
            if same[k * MIRROR_PROBES : (k + 1) * MIRROR_PROBES].all():
                return [[*problem.system.states, *problem.system.defaults][index] for index in flip]
    return []


def _scattered(fit: Fit) -> Floats:
    """A chunk of states near the fit's but off it, where no term vanishes by accident."""
    problem, scales = fit.objective.problem, fit.objective.scales
    rng = np.random.default_rng(0)
    states = rng.permutation(fit.point.states[problem.probes])
    return np.asarray(states + 0.1 * scales.states * rng.uniform(size=states.shape))


def _probe(
    fit: Fit, states: Floats, values: Floats, picks: np.ndarray | slice = slice(None)
) -> tuple[Tangent, Tangent]:
    problem = fit.objective.problem
    links = np.random.default_rng(0).permutation(problem.probes)[picks]
    return problem.flow(fit.objective.scheme, links, states, values), problem.readings(links, states, values)
