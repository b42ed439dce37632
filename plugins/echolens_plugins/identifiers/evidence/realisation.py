"""From a trained network to state-space matrices in the recording's units."""

import numpy as np

from echolens import Floats, StateSpace
from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.training import Fit, solve

ALTERNATIONS = 20


def rates(network: Network) -> Floats:
    """The state matrix, a sample: [[σ, 1], [q, σ]] for each section."""
    a = np.zeros((network.order,) * 2)
    for section in network.sections:
        a[section.states, section.states] = section.coupling + section.sigma * np.eye(len(section.coupling))
    return a


def realise(fit: Fit, dt: float) -> tuple[StateSpace, tuple[Floats, Floats, Floats]]:
    """The system, and its first state, offsets and drifts."""
    network, y, u = fit.network, fit.samples.outputs, fit.samples.inputs
    a, (c, sources, static) = rates(network) / dt, _factors(fit)
    static = static * y.scale
    b, c = sources[:, 1:] / dt / u.scale, c * y.scale[:, None]
    d = static[: len(u.scale)].T / u.scale if network.direct else np.zeros((len(c), len(u.scale)))
    # The network saw the inputs less their means, which moves the origin of its state.
    origin = np.linalg.solve(a, b @ u.level) if b.size else np.zeros(len(a))
    offset = y.level + static[-1] + c @ origin - d @ u.level
    drift = static[-2] / (fit.samples.span * dt) if network.drift else np.zeros(len(c))
    system = StateSpace(a=a, b=b, c=c, d=d, delay=dt * np.array(network.delays), hold=network.hold)
    return system, (sources[:, 0] - origin, offset, drift)


def _factors(fit: Fit) -> tuple[Floats, Floats, Floats]:
    """C; the first state beside B; and the weights of the static regressors."""
    network, outputs = fit.network, fit.weights.shape[1]
    order, sources = network.order, 1 + len(network.delays)
    dynamic = order * sources
    weights = fit.weights[:dynamic].reshape(sources, order, outputs)
    loudness = fit.grams[0].diagonal()[:dynamic].reshape(sources, order, 1) * (weights * fit.weighting.scale) ** 2
    c, b = np.zeros((outputs, order)), np.zeros((order, sources))
    for section in network.sections:
        c[:, section.first_state] = 1
        b[section.states] = weights[:, section.states, loudness[:, section.states].sum(axis=(0, 1)).argmax()].T
    return _shared_shapes(fit, b) if outputs > 1 and order else (c, b, fit.weights[dynamic:])


def _shared_shapes(fit: Fit, b: Floats) -> tuple[Floats, Floats, Floats]:
    """The same for several outputs, from a first `b`.

    Training gives every pair of output and source its own weights, but a minimal system has one mode shape
    for all sources. Alternating least squares finds the shapes that change the loss least.
    """
    (order, sources), (dynamic, static) = b.shape, np.split(fit.weights, [b.size])
    # A section's exp(At) is even × I + odd × (A − σ), so the weight of row k is c · product[k] · b.
    product = np.zeros((order,) * 3)
    for section in fit.network.sections:
        size = len(section.coupling)
        product[(section.states,) * 3] = np.array([np.eye(size), section.coupling][:size])
    metrics, overlaps = _metrics(fit, b.size)
    pulls = metrics @ dynamic.T[:, :, None]

    def best_c(b: Floats) -> tuple[Floats, Floats]:
        design = np.einsum("kab,bm->mka", product, b).reshape(-1, order)
        equations = zip(design.T @ metrics @ design, design.T @ pulls, strict=True)
        return np.hstack([solve(*equation) for equation in equations]).T, design

    c, design = best_c(b)
    for _ in range(ALTERNATIONS if sources > 1 else 0):
        by_b = np.einsum("jkb,mn->jmkbn", np.einsum("ja,kab->jkb", c, product), np.eye(sources))
        by_b = by_b.reshape(len(c), b.size, b.size)
        b = solve((by_b.mT @ metrics @ by_b).sum(axis=0), (by_b.mT @ pulls).sum(axis=0)).reshape(b.shape)
        c, design = best_c(b)
    return c, b, static + np.einsum("jsk,kj->sj", overlaps, dynamic - design @ c.T)


def _metrics(fit: Fit, size: int) -> tuple[Floats, Floats]:
    """For each output: the loss's curvature in its first `size` weights, and how the other weights follow."""
    outputs = fit.weights.shape[1]
    metrics, overlaps = np.empty((outputs, size, size)), np.empty((outputs, len(fit.weights) - size, size))
    for (group, _), gram in zip(fit.samples.groups, fit.grams, strict=True):
        overlaps[group] = overlap = solve(gram[size:, size:], gram[size:, :size])
        metrics[group] = gram[:size, :size] - gram[:size, size:] @ overlap
    return metrics * fit.weighting.scale[:, None, None] ** 2, overlaps
