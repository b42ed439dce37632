"""The choice of order: grow the network past what the evidence supports, then prune it back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import exp, inf, pi
from typing import NamedTuple

import numpy as np

from echolens import in_parallel
from echolens_plugins.identifiers.evidence.criterion import STEPS_AHEAD, Constraints
from echolens_plugins.identifiers.evidence.output_error.network import MOST_GROWTH, Network
from echolens_plugins.identifiers.evidence.output_error.noise import Weighting
from echolens_plugins.identifiers.evidence.output_error.projection import (
    CAUTIOUS,
    Projection,
    charge,
    cost_of_removing,
    project,
    retrain,
    reweighted,
    train,
)
from echolens_plugins.identifiers.evidence.output_error.proposals import MOST_TRIED, proposals
from echolens_plugins.identifiers.evidence.output_error.screening import Screen
from echolens_plugins.identifiers.evidence.output_error.timing import LONGEST_DELAY, first_delays, retimed

PATIENCE = 2  # modes added in a row without better evidence, before growth stops
CLEAR_PROGRESS = 0.7  # a mode that leaves less than this share of the loss does not count against patience
PROMISING = 0.6  # the share of its penalty that a proposal must be set to earn before it is trained
HOPELESS = 0.02  # of the signals' variance; retraining makes up for no removal that costs more, and many penalties
RINGING = 0.25  # the damping ratio below which a pair of poles makes a peak; above, it may be a real pole in disguise
MOST_MODES = 16  # of one size, that a record is expected to hold
LONG = 30_000  # samples; a longer record is first searched in its opening


class Proposal(NamedTuple):
    fit: Projection
    """Not yet trained."""
    promise: float
    """The χ² that it is set to earn."""
    cost: float

    @property
    def margin(self) -> float:
        return self.promise - self.cost

    @property
    def promising(self) -> bool:
        return self.promise > PROMISING * self.cost


@dataclass
class OrderSearch:
    screen: Screen
    constraints: Constraints
    evidence: dict[int, float] = field(default_factory=dict)
    """The best score seen at each order, on the samples now in use."""
    networks: dict[int, Network] = field(default_factory=dict)
    """The network that had it."""

    def run(self) -> Projection:
        fit = self.start()
        for _ in range(MOST_TRIED):
            grown = self.grow(fit)
            fit = self.prune(grown)
            if fit is grown:
                break
        for order in self.networks.keys() - self.evidence.keys():  # those last seen on other samples
            self.note(project(fit.samples, self.networks[order], fit.weighting))
        return fit

    def start(self) -> Projection:
        """No modes at all; or, in a long record, those of its first sixth, which are much cheaper to find."""
        samples, constraints = self.screen.samples, self.constraints
        network = Network(delays=first_delays(samples, constraints), hold=constraints.hold or "constant")
        empty = self.note(project(samples, network, Weighting(np.ones(len(samples.used)))))
        if len(samples) <= LONG or len(samples.runs) > 1:
            return empty
        opening = samples.first(len(samples) // 6)
        if opening.used.mean(axis=1).min() < 1 / 6 or not np.ptp(opening.inputs.values, axis=1).all():
            return empty
        early = OrderSearch(Screen(opening, constraints.drop_outliers), constraints).run()
        if any(pole.real * samples.span > MOST_GROWTH for pole in early.network.poles):
            return empty
        return min(empty, train(project(samples, early.network, early.weighting)), key=lambda fit: fit.score)

    def note(self, fit: Projection) -> Projection:
        order = fit.network.order
        if fit.score < self.evidence.get(order, inf):
            self.evidence[order], self.networks[order] = fit.score, fit.network
        return fit

    def grow(self, fit: Projection) -> Projection:
        """The best network met while adding modes to that of `fit`."""
        best = fit = self.note(fit)
        failures = 0
        while failures < PATIENCE:
            if (samples := self.screen(fit)) is not fit.samples:
                self.evidence.clear()
                again = {
                    old: self.note(train(project(samples, old.network, old.weighting)))
                    for old in dict.fromkeys((best, fit))
                }
                fit, best = again[fit], min(again.values(), key=lambda trial: trial.score)
            larger = min(self.enlargements(fit), key=lambda trial: trial.score, default=None)
            if larger is None:
                break
            larger = retimed(larger, self.constraints)
            if larger.weighting.correlation:  # which suited the residual before this mode, and may not now
                larger = min(larger, reweighted(larger, larger.noise.weighting()), key=lambda trial: trial.score)
            progress = larger.noise.variance <= CLEAR_PROGRESS * fit.noise.variance
            if progress and larger.score > best.score and larger.noise.unsteady:  # it may miss the quiet stretches
                steadied = reweighted(larger, larger.noise.steadying(larger.samples))
                larger = min(larger, steadied, key=lambda trial: trial.score)
            self.note(larger)
            random = _random(fit, fit.noise.variance - larger.noise.variance)
            random_load = bool(fit.network.delays) and larger.noise.coloured and larger.noise.variance > HOPELESS / 2
            better = larger.score < best.score
            failures = 0 if better and not random else failures + (not progress or (random_load and not better))
            best = larger if better else best
            fit = larger
        return best

    def enlargements(self, fit: Projection) -> Iterator[Projection]:
        """The most promising proposals, trained."""
        # Unwhitened, the strong modes stand out; whitened, the weak ones rise above a coloured noise.
        noise = fit.noise
        for weighting in [noise.plain_weighting(), *([noise.weighting()] if noise.coloured else [])]:
            trials = self.trials(reweighted(fit, weighting))
            if not trials:
                return
            plain, promised = weighting.correlation == 0, -np.expm1(-trials[0].promise / fit.samples.count)
            if (
                plain
                and not fit.network.delays
                and noise.variance > 1 / 2
                and _random(fit, 2 * promised * noise.variance)
            ):
                return
            chosen = [t for t in trials[:2] if t.promising and t.margin > trials[0].margin / 2]
            chosen = chosen or [trial for trial in trials[:1] if trial.promising]
            yield from in_parallel(train, [trial.fit for trial in chosen], fit.samples.long)
            if not chosen:  # so that the evidence shows the orders just beyond the chosen one
                for trial in {trial.fit.network.order: trial for trial in reversed(trials)}.values():
                    self.note(trial.fit)
            if exp(-max(trials[0].margin, 0) / fit.samples.count) < CLEAR_PROGRESS and not fit.network.delays:
                return  # so plain a mode needs no second look under whitening

    def trials(self, fit: Projection) -> list[Proposal]:
        """Best first."""
        charged = charge(fit.network, fit.samples)

        def tried(network: Network) -> Proposal:
            larger, cost = project(fit.samples, network, fit.weighting), charge(network, fit.samples) - charged
            return Proposal(larger, larger.chi_square(fit.loss) + larger.step(CAUTIOUS)[1], cost)

        allowed = [
            n
            for n in proposals(fit)
            if n.order <= self.constraints.max_order and charge(n, fit.samples) - charged < inf
        ]
        return sorted(in_parallel(tried, allowed, fit.samples.long), key=lambda trial: -trial.margin)

    def prune(self, fit: Projection) -> Projection:
        """Remove or simplify one mode at a time, for as long as the evidence improves."""
        while fit.network.order:
            for network in self.reductions(fit):
                saving = charge(fit.network, fit.samples) - charge(network, fit.samples)
                target = inf if fit.noise.coloured else fit.loss * exp(saving / fit.samples.count)
                smaller = retrain(fit, network, target)
                if smaller.score < fit.score + STEPS_AHEAD * saving or network.delays != fit.network.delays:
                    smaller = retimed(smaller, self.constraints)
                if self.note(smaller).score < fit.score:
                    fit = smaller
                    break
            else:
                break
        return fit

    def reductions(self, fit: Projection) -> Iterator[Network]:
        network, samples = fit.network, fit.samples
        costs = {pole: cost_of_removing(fit, pole) for pole in network.poles}
        signal = np.sum(fit.weighting.whiten(samples.outputs.values * samples.used) ** 2, axis=1)
        ceiling = (
            HOPELESS * signal @ fit.weighting.scale**2
            + STEPS_AHEAD * fit.loss * charge(network, samples) / samples.count
        )
        for pole in sorted(costs, key=costs.__getitem__)[:MOST_TRIED]:
            if fit.noise.coloured or costs[pole] < ceiling:
                yield network.without(pole)
        for pole in network.poles:
            rest, slow = network.without(pole), abs(pole) * samples.span < 2 * pi
            if slow and not network.drift:
                yield replace(rest, drift=True)
            if pole.imag and (slow or -pole.real > RINGING * abs(pole)):
                yield rest.with_poles([*rest.poles, complex(-abs(pole))])
        if network.delays and all(given is None for given in self.constraints.delays):
            quickest = max(network.poles, key=abs)  # which may do little but delay the response
            lag = max(round(-(1 / quickest).real * (2 if quickest.imag else 1)), 1)
            if max(network.delays) + lag <= LONGEST_DELAY * samples.span:
                yield replace(network.without(quickest), delays=tuple(delay + lag for delay in network.delays))
        if network.drift:
            yield replace(network, drift=False)


def _random(fit: Projection, explained: float) -> bool:
    """Were the colour that is left made of modes, the strongest would explain more of the variance than this."""
    colour = fit.noise.variance - np.mean([noise.colour.variance for noise in fit.noise.channels])
    return bool(fit.noise.coloured and explained < colour / MOST_MODES)
