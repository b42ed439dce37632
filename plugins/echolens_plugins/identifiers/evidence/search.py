"""The choice of order: grow the network past what the evidence supports, then prune it back."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import inf

import numpy as np

from echolens_plugins.identifiers.evidence.network import Network
from echolens_plugins.identifiers.evidence.noise import Weighting
from echolens_plugins.identifiers.evidence.proposals import proposals
from echolens_plugins.identifiers.evidence.pruning import prune
from echolens_plugins.identifiers.evidence.screening import Screen
from echolens_plugins.identifiers.evidence.timing import first_delays, retimed, simplest_timing
from echolens_plugins.identifiers.evidence.training import (
    FIRST_DAMPING,
    Fit,
    penalty,
    project,
    train,
)

PATIENCE = 2  # modes added in a row without better evidence, before growth stops
CLEAR_PROGRESS = 0.7  # a mode that leaves less than this share of the loss does not count against patience
PROMISING = 0.6  # the share of its penalty that a proposal must be set to earn before it is trained
MOST_TRAINED = 2  # proposals a round
MOST_ROUNDS = 3


@dataclass
class Search:
    screen: Screen
    max_order: int
    evidence: dict[int, float] = field(default_factory=dict)
    """The best score seen at each order, on the samples now in use."""
    largest: Network = field(default_factory=Network)

    def run(self) -> Fit:
        samples = self.screen.samples
        fit = project(samples, Network(delays=first_delays(samples)), Weighting(np.ones(len(samples.used))))
        for _ in range(MOST_ROUNDS):
            grown = self.grow(fit)
            fit = prune(grown, note=self.note)
            if fit is grown:
                break
        return self.note(simplest_timing(fit))

    def note(self, fit: Fit) -> Fit:
        order = fit.network.order
        if fit.score < self.evidence.get(order, inf):
            self.evidence[order] = fit.score
        if order > self.largest.order:
            self.largest = fit.network
        return fit

    def grow(self, fit: Fit) -> Fit:
        """The best network met while adding modes to that of `fit`."""
        best = fit = self.note(fit)
        failures = 0
        while failures < PATIENCE:
            if (samples := self.screen(fit)) is not fit.samples:
                self.evidence.clear()
                same = best is fit
                fit = self.note(train(project(samples, fit.network, fit.weighting)))
                best = fit if same else self.note(train(project(samples, best.network, best.weighting)))
            larger = min(self.enlargements(fit), key=lambda trial: trial.score, default=None)
            if larger is None:
                break
            larger = self.note(retimed(larger))
            if larger.score < best.score:
                best, failures = larger, 0
            elif _left(larger) > CLEAR_PROGRESS * _left(fit):
                failures += 1
            fit = larger
        return best

    def enlargements(self, fit: Fit) -> Iterator[Fit]:
        # Unwhitened, the strong modes stand out; whitened, the weak ones rise above a coloured noise.
        noise = fit.noise
        for weighting in [noise.plain_weighting(), *([noise.weighting()] if noise.coloured else [])]:
            base = _reweighted(fit, weighting)
            trials = []
            for network in proposals(base):
                cost = penalty(network, fit.samples) - penalty(fit.network, fit.samples)
                if network.order <= self.max_order and cost < inf:
                    trial = project(fit.samples, network, base.weighting)
                    promise = trial.chi_square(base.loss) + trial.step(FIRST_DAMPING * 100).gain
                    trials.append((promise - cost, cost, trial))
            trials.sort(key=lambda entry: -entry[0])
            if trials and trials[0][0] < (PROMISING - 1) * trials[0][1]:
                self.note(trials[0][2])
            for margin, cost, trial in trials[:MOST_TRAINED]:
                if margin > max((PROMISING - 1) * cost, trials[0][0] / 2):
                    trial = train(trial)
                    yield trial
            if trials and trials[0][0] > fit.samples.count / 4 and not fit.network.delays:
                break


def _left(fit: Fit) -> float:
    return float(np.mean([channel.variance for channel in fit.noise.channels]))


def _reweighted(fit: Fit, weighting: Weighting) -> Fit:
    if len(weighting.scale) == 1 and weighting.memory == fit.weighting.memory:
        return fit
    return train(project(fit.samples, fit.network, weighting))
