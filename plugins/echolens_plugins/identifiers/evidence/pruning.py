"""Removing the states that the evidence does not support."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from math import exp, inf

import numpy as np

from echolens import Floats
from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.timing import LONGEST_DELAY, retimed
from echolens_plugins.identifiers.evidence.training import Fit, penalty, retrain, solve

MOST_REMOVALS = 3  # tried a round, cheapest first
HOPELESS_CHI_SQUARE, HOPELESS_SHARE = 3000.0, 0.02  # a removal must cost less than one of these
HEAVY_DAMPING = 0.3  # above this damping ratio, a pair may be a real pole in disguise
LEADING = 0.25  # of the signals' variance; a mode this large is asked for its penalty and no more
NEAR_MISS = 10  # a removal that costs under this many penalties may yet succeed with other delays


def prune(fit: Fit, strictness: float = 1.0, note: Callable[[Fit], Fit] = lambda fit: fit) -> Fit:
    """Remove or simplify one mode at a time, while one earns less than `strictness` times its penalty."""
    while fit.network.order:
        for network in _reductions(fit):
            saving = penalty(fit.network, fit.samples) - penalty(network, fit.samples)
            target = inf if fit.noise.coloured else fit.loss * exp(saving / fit.samples.count)
            smaller = retrain(fit, network, target)
            if smaller.score < fit.score + NEAR_MISS * saving or network.delays != fit.network.delays:
                smaller = retimed(smaller)
            note(smaller)
            leading = smaller.noise.variance - fit.noise.variance > LEADING
            if smaller.score < fit.score + (0 if leading else strictness - 1) * saving:
                fit = smaller
                break
        else:
            break
    return fit


def _reductions(fit: Fit) -> Iterator[Network]:
    network = fit.network
    costs = {pole: removal_cost(fit, pole) for pole in network.poles}
    # Retraining makes up for a removal only in part, so against white noise a costly one is hopeless.
    ceiling = max(HOPELESS_CHI_SQUARE * fit.loss / fit.samples.count, HOPELESS_SHARE * _signal_loss(fit))
    for pole in sorted(costs, key=costs.__getitem__)[:MOST_REMOVALS]:
        if fit.noise.coloured or costs[pole] < ceiling:
            yield network.without(pole)
    for pole in network.poles:
        rest = network.without(pole)
        slow = abs(pole) * fit.samples.span < 2 * np.pi
        if slow and not network.drift:
            yield replace(rest, drift=True)
        if pole.imag and (slow or -pole.real > HEAVY_DAMPING * abs(pole)):
            yield rest.with_poles([*rest.poles, complex(-abs(pole))])
    if network.delays:  # a quick pole does little but delay the response
        quickest = max(network.poles, key=abs)
        lag = max(round(-(1 / quickest).real * (2 if quickest.imag else 1)), 1)
        delays = tuple(delay + lag for delay in network.delays)
        if max(delays) <= LONGEST_DELAY * fit.samples.span:
            yield replace(network.without(quickest), delays=delays)
    if network.drift:
        yield replace(network, drift=False)


def share(fit: Fit, pole: complex) -> float:
    """The part of the signals' variance that only `pole` explains."""
    return removal_cost(fit, pole) / _signal_loss(fit)


def _signal_loss(fit: Fit) -> float:
    """The loss of a model that explains nothing."""
    weighting, y = fit.weighting, fit.samples.outputs.values
    return float(np.sum(weighting.whiten(y * fit.samples.used) ** 2, axis=1) @ weighting.scale**2)


def removal_cost(fit: Fit, pole: complex) -> float:
    """The rise in loss if `pole` went and only the output weights were fitted again."""
    network = fit.network
    section = min(network.sections, key=lambda section: min(abs(root - pole) for root in section.poles))
    held = np.eye(network.order)[section.states]
    if len(held) == 2 and not pole.imag:  # its weight in even and odd is all that must vanish
        held = np.array([[pole.real - section.sigma, 1]]) @ held
    sources = np.eye(1 + len(network.delays))
    return cost_of_zeroing(fit, np.einsum("st,ij->sitj", sources, held).reshape(-1, len(sources) * network.order))


def cost_of_zeroing(fit: Fit, combinations: Floats) -> float:
    """The rise in loss if these combinations of the first weights, a row each, had to be zero."""
    count, cost = combinations.shape[1], 0.0
    for (outputs, _), gram in zip(fit.samples.groups, fit.grams, strict=True):
        values = combinations @ fit.weights[:count, outputs] * fit.weighting.scale[outputs]
        variances = combinations @ solve(gram, np.eye(len(gram), count) @ combinations.T)[:count]
        cost += float(np.vdot(values, solve(variances, values)))
    return cost
