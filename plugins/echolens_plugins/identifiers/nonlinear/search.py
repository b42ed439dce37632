"""Choosing the network's size by free runs on held-out samples: start with room to spare, grow, and prune."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from echolens import Floats, track
from echolens_plugins.identifiers.nonlinear import resizing
from echolens_plugins.identifiers.nonlinear.stretches import START_SAMPLES, Stretch
from echolens_plugins.identifiers.nonlinear.training import NetworkFit, first_state, train

WORTH = 0.01  # of the held-out RMSE: the least gain for which a larger network is kept
SPARE_UNITS = 6
LONE_ATTEMPTS = 2  # from each start, for a network that has no others to make up for a poor minimum
FIRST_ITERATIONS, ITERATIONS = 60, 40
COMMITTEE_TRIALS = 3
CLOSE = 0.4  # in the logarithm of the RMSE: on a short record, folds differ by as much
CALM_SAMPLES = 5000
MOST_ROUNDS = 5  # of growth
MOST_WEIGHTS = 700  # an iteration's cost grows with their square


class NetworkTrial(NamedTuple):
    """Networks of one size, each with other blocks held out."""

    fits: Sequence[NetworkFit]
    whole: Sequence[NetworkFit]
    """The same networks, each running freely through the whole record."""
    loss: float
    """The mean logarithm of their held-out RMSE there, and infinity unless most are free of divergence."""

    @property
    def order(self) -> int:
        return max(fit.network.order for fit in self.fits)

    @property
    def units(self) -> int:
        return self.fits[0].network.units

    @property
    def mean_square(self) -> Floats:
        """Of each output, over all the held-out samples."""
        return np.asarray(np.mean([fit.mean_square(held=True) for fit in self.whole], axis=0))


@dataclass
class SizeSearch:
    records: Sequence[Sequence[Stretch]]
    """The whole record, once for each network."""
    max_order: int
    max_units: int
    rng: np.random.Generator
    tried: list[tuple[int, int, float]] = field(default_factory=list)
    """The states, units and loss of each trial."""
    leaders: list[NetworkTrial] = field(default_factory=list)
    """The few best that were trained."""

    def judged(self, fits: Sequence[NetworkFit]) -> NetworkTrial:
        whole = [moved_to(fit, record) for fit, record in zip(fits, self.records, strict=True)]
        loss = (
            np.inf if 2 * sum(map(diverges, whole)) >= len(whole) else np.mean([fit.loss(held=True) for fit in whole])
        )
        trial = NetworkTrial(fits, whole, float(loss))
        self.tried.append((trial.order, trial.units, trial.loss))
        return trial

    def changed(
        self, trial: NetworkTrial, *changes: Callable[[NetworkFit], NetworkFit], iterations: int = ITERATIONS
    ) -> NetworkTrial:
        fits = list(trial.fits)
        for change in changes:
            fits = [change(fit) for fit in fits]
        trained = self.judged([train(fit, iterations) for fit in track(fits, f"Training trial {len(self.tried)}")])
        self.leaders = sorted([*self.leaders, trained], key=_loss)[:COMMITTEE_TRIALS]
        return trained

    def committee(self, chosen: NetworkTrial) -> list[NetworkFit]:
        """Its networks and those of the runners-up, which a short record cannot tell from it."""
        close = [each for each in self.leaders if each is not chosen and each.units and each.loss < chosen.loss + CLOSE]
        trials = [chosen, *close][: COMMITTEE_TRIALS if chosen.units else 1]
        return [fit for trial in trials for fit in trial.fits]

    def best(self, linear: NetworkTrial) -> NetworkTrial:
        """The smallest network that is about as good as any. It is `linear` unless one does better on every count."""
        spare = self._more_units(min(SPARE_UNITS, self.max_units))
        starts = [[spare], [self._another_state(), spare]][: 1 + (linear.order < self.max_order)]
        starts *= LONE_ATTEMPTS if len(linear.fits) == 1 else 1
        trial = min((self.changed(linear, *start, iterations=FIRST_ITERATIONS) for start in starts), key=_loss)
        trial = self._pruned(self._grown(trial))
        better = trial.loss < linear.loss - WORTH and np.log(trial.mean_square / linear.mean_square).mean() < 0
        return trial if better else linear

    def _grown(self, trial: NetworkTrial) -> NetworkTrial:
        for _ in range(MOST_ROUNDS):
            before = trial
            for growth in self._growths(trial):
                larger = self.changed(trial, resizing.whitened, growth)
                trial = larger if larger.loss < trial.loss - WORTH else trial
            if trial is before:
                break
        return trial

    def _growths(self, trial: NetworkTrial) -> Iterator[Callable[[NetworkFit], NetworkFit]]:
        if len(trial.fits[0].network.weights) < MOST_WEIGHTS:
            if trial.order < self.max_order:
                yield self._another_state()
            if trial.units < self.max_units:
                yield self._more_units(min(SPARE_UNITS // 2, self.max_units - trial.units))

    def _pruned(self, trial: NetworkTrial) -> NetworkTrial:
        """States go one at a time and units a third at a time, until the loss is no longer close to the lowest."""
        lowest = trial.loss
        for size in "order", "units":
            while getattr(trial, size) > 1:
                fewer_units = partial(resizing.with_fewer_units, count=max(1, trial.units // 3))
                smaller = self.changed(trial, resizing.with_one_state_fewer if size == "order" else fewer_units)
                if smaller.loss > lowest + WORTH or getattr(smaller, size) == getattr(trial, size):
                    break
                trial, lowest = smaller, min(lowest, smaller.loss)
        return trial

    def _more_units(self, count: int) -> Callable[[NetworkFit], NetworkFit]:
        return partial(resizing.with_more_units, count=count, rng=self.rng)

    def _another_state(self) -> Callable[[NetworkFit], NetworkFit]:
        return partial(resizing.with_another_state, rng=self.rng)


def moved_to(fit: NetworkFit, stretches: Sequence[Stretch]) -> NetworkFit:
    """The same network on other stretches. One that begins where a stretch of `fit` does takes its start."""
    known = {each.first: start for each, start in zip(fit.stretches, fit.starts, strict=True)}
    mean = np.zeros(fit.network.order)
    starts = [
        known[each.first]
        if each.first in known
        else first_state(fit.network, each.cut(slice(4 * START_SAMPLES)), mean, fit.noise)
        for each in stretches
    ]
    return replace(fit, starts=np.array(starts), stretches=stretches)


def diverges(fit: NetworkFit) -> bool:
    """Over a stretch, or when it goes on under inputs that it has never met: those in reverse, and then their mean."""
    for run, stretch in zip(fit.runs, fit.stretches, strict=True):
        calm = np.broadcast_to(stretch.drive.mean(axis=0), stretch.drive[:CALM_SAMPLES].shape)
        if run.diverged.any() or fit.network.run(run.states[-1], np.vstack([stretch.drive[::-1], calm])).diverged.any():
            return True
    return False


def _loss(trial: NetworkTrial) -> float:
    return trial.loss
