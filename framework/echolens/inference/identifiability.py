"""What the recording could not determine even without noise: trade-offs, blind states and mirror images."""

from dataclasses import replace
from itertools import chain, combinations, islice

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.flow import Tangent
from echolens.inference.likelihood import Solution
from echolens.inference.model import Point
from echolens.inference.noise import Noise
from echolens.inference.optimisation import Fit
from echolens.inference.posterior import Posterior
from echolens.inference.search import OPENING
from echolens.inference.shooting import trajectory
from echolens.inference.unknowns import VAGUE, Diverged

IDEAL = 1e-4  # in sizes: the noise of an imagined recording. With less, rounding would pass for information
FREE = 0.2  # in sizes: a deviation this large with ideal samples means that nothing fixes the value
MOST_MIRRORS, MIRROR_PROBES = 256, 4


def traded(fit: Fit) -> list[str]:
    """The states and parameters that can change together and leave every sample as it is."""
    model = fit.model
    if not (model.hidden.any() or len(model.unknowns)):
        return []
    # What the opening of a record determines, the whole does too.
    if len(model.grid) > 2 * OPENING and model.unknowns.shared and _undetermined(fit, OPENING) == []:
        return []
    return _undetermined(fit, len(model.grid)) or []


def _undetermined(fit: Fit, count: int) -> list[str] | None:
    scales, theta = fit.noise.scales, fit.point.theta
    model = fit.model if count == len(fit.model.grid) else replace(fit.model, grid=fit.model.grid[:count])
    grid, point = model.grid, Point(fit.point.states[:count], theta)
    if fit.noise.stochastic:  # a trade-off maps solutions to solutions, so it shows only along a true one
        # Well off any equilibrium, since the disturbance may be all that moved the system.
        kicks = np.random.default_rng(0).uniform(0.5, 1, len(scales.states)) * FREE * scales.states
        point = trajectory(model, theta, point.states[grid.starts] + kicks * ~model.known_starts)
        if (lost := ~(np.abs(point.states - scales.centre) < VAGUE * scales.extent).all(axis=1)).any():
            return _undetermined(fit, int(lost.argmax())) if lost.argmax() > 4 * grid.correlation_lag else None
    level = IDEAL * np.sqrt(max(1, count / OPENING))  # rounding adds up along the record
    scales = scales.vague(np.ones(len(scales.states), bool))
    plain = replace(grid, deviations=np.broadcast_to(level * scales.sensors, grid.z.shape), distributions={})
    model = replace(model, grid=plain)
    noise = replace(Noise.first_look(model, scales), slack=level * IDEAL, outliers=fit.noise.outliers[:count])
    try:
        posterior = Posterior.of(Solution(model.linearise(point), noise))
        covariance = posterior.covariance
    except Diverged:
        return None
    # The upper quartile: a state that is free only at the very start is soon forgotten.
    states = np.quantile(posterior.variance(covariance), 0.75, axis=0) > (FREE * scales.states) ** 2
    entries = np.diag(covariance) > (FREE * np.maximum(np.abs(theta), model.unknowns.size / VAGUE)) ** 2
    quantities = [model.unknowns.quantities[column] for column in np.unique(model.unknowns.owner[entries])]
    names = [quantity.name for quantity in quantities if quantity.kind == "parameter"]
    return [*np.array(model.system.states)[states].tolist(), *names]


def blind(fit: Fit) -> list[str]:
    """The states that nothing measured depends on, unless they follow from known initial values."""
    model = fit.model
    flow, readings = _probe(fit, np.arange(len(model.probes)))
    drives, felt = (flow.by_state != 0).any(axis=0), (readings.by_state != 0).any(axis=(0, 1))
    while (more := felt | drives[felt].any(axis=0)).sum() > felt.sum():
        felt = more
    return list(np.array(model.system.states)[~felt & ~model.known_starts.all(axis=0)].tolist())


def mirrored(fit: Fit) -> list[str]:
    """Hidden states, and parameters with them, whose signs can all be flipped without changing any sample."""
    model, scales, theta = fit.model, fit.noise.scales, fit.point.theta
    system, size, values = model.system, len(scales.states), model.run_values(theta)[0]
    low, high = system.state_bounds
    states = np.flatnonzero(
        model.hidden & ~np.nan_to_num(model.starts(theta)).any(axis=0) & (low < 0) & (high > 0)
    ).tolist()
    bounds = [given.bounds for given in system.unknowns.values()]
    free = [size + k for k, (low, high) in zip(model.free, bounds, strict=True) if low < -values[k] < high]
    subsets = chain.from_iterable(combinations(states + free, k + 1) for k in range(len(states + free)))
    flips = [flip for flip in [tuple(states), *islice(subsets, MOST_MIRRORS)] if flip and flip[0] < size]
    if not flips:
        return []
    signs = np.ones((1 + len(flips), size + len(values)))
    for row, flip in zip(signs[1:], flips, strict=True):
        row[list(flip)] = -1
    picks = np.tile(np.linspace(0, len(model.probes) - 1, MIRROR_PROBES).astype(np.intp), len(signs))
    flow, readings = _probe(fit, picks, np.repeat(signs, MIRROR_PROBES, axis=0))
    ends = flow.value.reshape(len(signs), MIRROR_PROBES, size) * signs[:, None, :size] / scales.states
    images = np.concatenate([ends, readings.value.reshape(len(signs), MIRROR_PROBES, -1) / scales.sensors], axis=2)
    for flip, image in zip(flips, images[1:], strict=True):
        if np.abs(image - images[0]).max() < 1e-9:
            return [[*system.states, *system.defaults][index] for index in flip]
    return []


def _probe(fit: Fit, picks: np.ndarray, signs: Floats | float = 1.0) -> tuple[Tangent, Tangent]:
    """Φ and h at states near the fit's but off it, where no term vanishes by accident, with these `signs`."""
    model, (states, theta), rng = fit.model, fit.point, np.random.default_rng(0)
    size, links = states.shape[1], model.probes[picks]
    near = states[rng.permutation(model.probes)] + fit.noise.scales.states * rng.uniform(
        0, 0.1, (len(model.probes), size)
    )
    both = signs * np.hstack([near[picks], model.run_values(theta)[model.grid.run[links]]])
    arguments = both[:, :size], both[:, size:], model.free
    flow = replace(model, scheme=replace(model.scheme, substeps=1)).flow(theta)
    return flow[links].linearise(*arguments), model.readings(theta)[links].linearise(*arguments)
