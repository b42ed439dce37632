"""From a trained network to state-space matrices in the recording's units."""

import numpy as np

from echolens import Floats, StateSpace
from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.training import Fit, solve

ALTERNATIONS = 20


def rates(network: Network) -> Floats:
    """The state matrix, a sample: [[σ, 1], [q, σ]] for each section."""
    a = np.zeros((network.order,) * 2)
    for i, sigma, q in network.sections:
        if q is None:
            a[i, i] = sigma
        else:
            a[i : i + 2, i : i + 2] = [[sigma, 1], [q, sigma]]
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
    """C, the first state beside B, and the static weights.

    Training gives every pair of output and source its own weights, but a minimal system has one mode shape
    for all sources. Alternating least squares finds the shapes that change the loss least.
    """
    network, outputs = fit.network, fit.weights.shape[1]
    order, sources = network.order, 1 + len(network.delays)
    dynamic, static = fit.weights[: order * sources], fit.weights[order * sources :].copy()
    if not order:
        return np.zeros((outputs, 0)), np.zeros((0, sources)), static
    # A section's exp(At) is even × I + odd × (A − σ), so the weight of row k is c · product[k] · b.
    product, b = np.zeros((order,) * 3), np.zeros((order, sources))
    free = dynamic.reshape(sources, order, outputs)
    strength = fit.grams[0].diagonal()[: order * sources].reshape(sources, order, 1) * free**2
    for i, _, q in network.sections:
        block = slice(i, i + (1 if q is None else 2))
        product[block, block, block] = 1 if q is None else [np.eye(2), [[0, 1], [q, 0]]]
        loudest = (strength[:, block].sum(axis=(0, 1)) * fit.weighting.scale**2).argmax()
        b[block] = free[:, block, loudest].T
    if outputs == 1:
        return (
            np.eye(order)[[section.first_state for section in network.sections]].sum(axis=0)[None],
            b,
            static,
        )
    metrics, couplings = (
        np.empty((outputs, len(dynamic), len(dynamic))),
        np.empty((outputs, *static.shape[:1], len(dynamic))),
    )
    for (group, _), gram in zip(fit.samples.groups, fit.grams, strict=True):
        coupling = solve(gram[len(dynamic) :, len(dynamic) :], gram[len(dynamic) :, : len(dynamic)])
        metric = gram[: len(dynamic), : len(dynamic)] - gram[: len(dynamic), len(dynamic) :] @ coupling
        metrics[group], couplings[group] = metric * fit.weighting.scale[group, None, None] ** 2, coupling
    pulls = metrics @ dynamic.T[:, :, None]
    for turn in range(ALTERNATIONS if sources > 1 else 1):
        if turn:
            by_b = np.einsum("ja,kab,mn->jmkbn", c, product, np.eye(sources), optimize=True).reshape(
                outputs, len(dynamic), -1
            )
            b = solve((by_b.mT @ metrics @ by_b).sum(axis=0), (by_b.mT @ pulls).sum(axis=0)).reshape(b.shape)
        by_c = np.einsum("kab,bm->mka", product, b).reshape(-1, order)
        c = np.array(
            [
                solve(by_c.T @ metric @ by_c, by_c.T @ pull)[:, 0]
                for metric, pull in zip(metrics, pulls, strict=True)
            ]
        )
    static += np.einsum("jsk,kj->sj", couplings, dynamic - by_c @ c.T)
    return c, b, static
