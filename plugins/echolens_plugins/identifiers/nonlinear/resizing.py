"""Adding and removing states and units, each with the least change to what the network does."""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from echolens import Floats
from echolens_plugins.identifiers.nonlinear.network import NonlinearRnn
from echolens_plugins.identifiers.nonlinear.training import NetworkFit

SILENT = 1e-12  # a variance, beside those of order one, that is only rounding
GAINS = (0.3, 1.5)  # the deviation of a new unit's argument: from a gentle bend to a knee
MOST_POINTS = 4000  # samples that an average over the record takes


def whitened(fit: NetworkFit) -> NetworkFit:
    """The same, in a basis where the states have no mean, unit variance and no correlation."""
    states = fit.arguments[:, : fit.network.order]
    sizes = np.where(np.ptp(states, axis=0) > 0, states.std(axis=0), 1)
    variances, directions = np.linalg.eigh(np.atleast_2d(np.cov((states / sizes).T)))
    if not (moving := variances > SILENT).any():
        return fit
    return _projected(fit, (directions[:, moving] / np.sqrt(variances[moving])).T / sizes)


def with_more_units(fit: NetworkFit, count: int, rng: np.random.Generator) -> NetworkFit:
    """The new units bend at random samples, across random directions, and have no effect yet."""
    network, v = fit.network, fit.arguments
    inner = rng.standard_normal((count, v.shape[1]))
    inner[:, -1] = 0
    inner *= np.exp(rng.uniform(np.log(GAINS[0]), np.log(GAINS[1]), (count, 1))) / (v @ inner.T).std(axis=0)[
        :, None
    ].clip(SILENT)
    inner[:, -1] = -np.sum(inner * v[rng.integers(len(v), size=count)], axis=1)
    outer = np.pad(network.outer, [(0, 0), (0, count)])
    return replace(fit, network=NonlinearRnn(network.linear, outer, np.vstack([network.inner, inner]), network.order))


def with_another_state(fit: NetworkFit, rng: np.random.Generator) -> NetworkFit:
    """The new state is a low-pass filter of a random mixture of the others and the inputs, and has no effect yet."""
    network, v, order = fit.network, fit.arguments, fit.network.order
    mixture = rng.standard_normal(v.shape[1]) * (np.arange(v.shape[1]) < v.shape[1] - 1)
    mixture /= np.std(v @ mixture) or 1
    mixture[-1] = -np.mean(v @ mixture)
    pole = np.exp(-rng.uniform(0.5, 2) * np.std(np.diff(v @ mixture)))  # about as quick as what it filters
    linear = np.insert(np.insert(network.linear, order, (1 - pole) * mixture, axis=0), order, 0, axis=1)
    linear[order, order] = pole
    outer, inner = np.insert(network.outer, order, 0, axis=0), np.insert(network.inner, order, 0, axis=1)
    starts = [
        np.append(x, mixture @ np.append(x, each.drive[0])) for x, each in zip(fit.starts, fit.stretches, strict=True)
    ]
    grown = NonlinearRnn(linear, outer, inner, order + 1)
    return whitened(replace(fit, network=grown, starts=np.array(starts), outer_variance=None))


def with_fewer_units(fit: NetworkFit, count: int) -> NetworkFit:
    """Removes, one by one, the unit whose effect the linear part and the other units can best take over."""
    network, v = fit.network, _some(fit.arguments)
    reach = block_diag(_observability(fit), np.eye(len(network.linear) - network.order))
    for _ in range(count):
        features = np.hstack([v, np.tanh(v @ network.inner.T)])
        gram = features.T @ features / len(v)
        inverse = np.linalg.inv(gram + SILENT * np.eye(len(gram)))
        saliency = np.sum(network.outer * (reach @ network.outer), axis=0) / inverse.diagonal()[v.shape[1] :]
        unit = int(saliency.argmin())
        column = v.shape[1] + unit
        rows = np.hstack([network.linear, network.outer])
        rows -= np.outer(rows[:, column], inverse[column] / inverse[column, column])  # the optimal brain surgeon
        linear, outer = np.hsplit(np.delete(rows, column, axis=1), [v.shape[1]])
        network = NonlinearRnn(linear, outer, np.delete(network.inner, unit, axis=0), network.order)
    return replace(fit, network=network)


def with_one_state_fewer(fit: NetworkFit) -> NetworkFit:
    """Balanced truncation: of white states, the direction that the outputs see least goes."""
    fit = whitened(fit)
    return _projected(fit, np.linalg.eigh(_observability(fit))[1][:, 1:].T)


def _projected(fit: NetworkFit, directions: Floats) -> NetworkFit:
    """With the states along these rows, which make them white. The rest is estimated from them and the inputs."""
    order, v = fit.network.order, fit.arguments
    project = np.column_stack([directions, -directions @ v[:, :order].mean(axis=0)])
    kept = np.hstack([v[:, :order] @ directions.T + project[:, -1], v[:, order:]])
    restore = block_diag(np.cov(v[:, :order].T).reshape(order, order) @ directions.T, np.eye(v.shape[1] - order))
    restore[:order, -1] = v[:, :order].mean(axis=0)
    if len(directions) < order:
        restore[:order] += np.linalg.lstsq(kept, (v - kept @ restore.T)[:, :order], rcond=1e-3)[0].T
    starts = fit.starts @ directions.T + project[:, -1]
    return replace(fit, network=fit.network.in_basis(project, restore), starts=starts, outer_variance=None)


def _observability(fit: NetworkFit) -> Floats:
    """The mean over the record of the Gramian of the linearised network: how much an error in the state costs."""
    network, order = fit.network, fit.network.order
    v = fit.arguments[:MOST_POINTS]
    gains = network.outer * (1 - np.tanh(v @ network.inner.T) ** 2)[:, None]
    gramian, total = np.zeros((order, order)), np.zeros((order, order))
    for slopes in (network.linear[:, :order] + gains @ network.inner[:, :order])[::-1]:
        gramian = slopes[:order].T @ gramian @ slopes[:order] + slopes[order:].T @ slopes[order:]
        gramian /= max(1, SILENT * gramian.trace())  # a chaotic run would overflow
        total += gramian
    return total / len(v)


def _some(rows: Floats) -> Floats:
    return rows[:: len(rows) // MOST_POINTS + 1]
