"""The choice of order: grow the network past what the evidence supports, then prune it back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import numpy as np

from echolens import in_parallel
from echolens_plugins.identifiers.evidence.network import MOST_GROWTH, Network
from echolens_plugins.identifiers.evidence.proposals import proposals
from echolens_plugins.identifiers.evidence.pruning import prune
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.timing import first_delays, retimed, simplest_timing
from echolens_plugins.identifiers.evidence.training import Fit, penalty, project, reweighted, train
from echolens_plugins.identifiers.evidence.weighting import Weighting

PATIENCE = 2  # modes added in a row without better evidence, before growth stops
CLEAR_PROGRESS = 0.7  # a mode that leaves less than this share of the loss does not count against patience
PROMISING = 0.6  # the share of its penalty that a proposal must be set to earn before it is trained
CAUTIOUS = 1e-3  # the damping of the step that this is judged by
OBVIOUS = 0.25  # χ² a sample; a free mode that earns this much needs no second look under whitening
MOST_TRAINED = 2  # proposals a round
MOST_ROUNDS = 3
LONG, OPENING = 30_000, 6  # a record of more samples than this is first searched in its first sixth


class Trial(NamedTuple):
    fit: Fit
    """Not yet trained."""
    margin: float
    """The χ² that it is set to earn, less its penalty."""
    promising: bool


@dataclass
class Search:
    screen: Screen
    max_order: int
    evidence: dict[int, float] = field(default_factory=dict)
    """The best score seen at each order, on the samples now in use."""
    networks: dict[int, Network] = field(default_factory=dict)
    """The network that had it."""

    def run(self) -> Fit:
        fit = self.start()
        for _ in range(MOST_ROUNDS):
            grown = self.grow(fit)
            fit = prune(grown, note=self.note)
            if fit is grown:
                break
        fit = self.note(simplest_timing(fit))
        for order in self.networks.keys() - self.evidence.keys():  # those last seen on other samples
            self.note(project(fit.samples, self.networks[order], fit.weighting))
        return fit

    def start(self) -> Fit:
        """No modes at all; or, in a long record, those of its opening, which are much cheaper to find."""
        samples = self.screen.samples
        network, weighting = Network(delays=first_delays(samples)), Weighting(np.ones(len(samples.used)))
        empty = self.note(project(samples, network, weighting))
        opening = samples.first(len(samples.clock.t) // OPENING) if len(samples.clock.t) > LONG else None
        if opening is None or opening.used.sum(axis=1).min() < LONG / OPENING**2:
            return empty
        early = Search(Screen(opening), self.max_order).run()
        explodes = any(pole.real * samples.span > MOST_GROWTH for pole in early.network.poles)
        if explodes or early.noise.patterned:
            return empty
        return min(empty, train(project(samples, early.network, early.weighting)), key=lambda fit: fit.score)

    def note(self, fit: Fit) -> Fit:
        order = fit.network.order
        if fit.score < self.evidence.get(order, inf):
            self.evidence[order], self.networks[order] = fit.score, fit.network
        return fit

    def grow(self, fit: Fit) -> Fit:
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
            larger = retimed(larger)
            if larger.weighting.memory:  # which suited the residual before this mode, and may not now
                larger = min(larger, reweighted(larger, larger.noise.weighting()), key=lambda trial: trial.score)
            progress = larger.noise.variance <= CLEAR_PROGRESS * fit.noise.variance
            if progress and larger.score > best.score and larger.noise.unsteady:  # it may miss the quiet stretches
                steadied = reweighted(larger, larger.noise.steadying(larger.samples))
                larger = min(larger, steadied, key=lambda trial: trial.score)
            self.note(larger)
            if larger.score < best.score:
                best, failures = larger, 0
            elif not progress:
                failures += 1
            fit = larger
        return best

    def enlargements(self, fit: Fit) -> Iterator[Fit]:
        """The most promising proposals, trained."""
        # Unwhitened, the strong modes stand out; whitened, the weak ones rise above a coloured noise.
        noise = fit.noise
        for weighting in [noise.plain_weighting(), *([noise.weighting()] if noise.coloured else [])]:
            trials = self.trials(reweighted(fit, weighting))
            if not trials:
                return
            chosen = [t for t in trials[:MOST_TRAINED] if t.promising and t.margin > trials[0].margin / 2]
            chosen = chosen or [trial for trial in trials[:1] if trial.promising]
            yield from in_parallel(train, [trial.fit for trial in chosen], fit.samples.long)
            if not chosen:  # so that the evidence shows the orders just beyond the chosen one
                for trial in {trial.fit.network.order: trial for trial in reversed(trials)}.values():
                    self.note(trial.fit)
            if trials[0].margin > OBVIOUS * fit.samples.count and not fit.network.delays:
                return

    def trials(self, fit: Fit) -> list[Trial]:
        """Best first."""
        charged = penalty(fit.network, fit.samples)

        def tried(network: Network) -> Trial:
            larger, cost = project(fit.samples, network, fit.weighting), penalty(network, fit.samples) - charged
            promise = larger.chi_square(fit.loss) + larger.step(CAUTIOUS).gain
            return Trial(larger, promise - cost, promise > PROMISING * cost)

        allowed = [n for n in proposals(fit) if n.order <= self.max_order and penalty(n, fit.samples) - charged < inf]
        return sorted(in_parallel(tried, allowed, fit.samples.long), key=lambda trial: -trial.margin)
