"""From recordings to trained networks: the linear start, the search on an excerpt, and a last training on it all."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolens import Floats, InputError, LinearModel, Recording, outliers
from echolens_plugins.identifiers.nonlinear import linear_start
from echolens_plugins.identifiers.nonlinear.resizing import whitened
from echolens_plugins.identifiers.nonlinear.scaling import SignalScaling
from echolens_plugins.identifiers.nonlinear.search import NetworkTrial, SizeSearch, diverges, moved_to
from echolens_plugins.identifiers.nonlinear.stretches import (
    FOLDS,
    Stretch,
    correlation_time,
    excerpts,
    held_out,
    signals,
)
from echolens_plugins.identifiers.nonlinear.training import NetworkFit, train

SHORT_RECORD = 4096  # samples; up to here one fold says too little, and networks differ enough to gain by a committee
STRETCH = (2048, 8192)  # its length lies between these, and is otherwise
MEMORIES = 20  # this many of the outputs' correlation times
SEARCH_STRETCHES = 8
MOST_STRETCHES = 100  # each adds its start to the unknowns
MOST_JUDGED = 400_000  # samples of the free runs that judge a network
MOST_SLOPES = 30_000_000  # numbers in the last training's Jacobian, 240 MB
LAST_ITERATIONS, LAST_PROGRESS = 40, 0.002
MEDIAN_TO_DEVIATION = 1.4826
UNSTABLE = (
    "Every network diverges on this record, and so does the linear start. For an unstable plant, use the default "
    "identifier, or give its equations to `reconstruct`."
)


class TrainedNetworks(NamedTuple):
    scaling: SignalScaling
    linear_model: LinearModel
    linear: NetworkTrial
    chosen: NetworkTrial
    """As it was judged, with its held-out samples."""
    fits: Sequence[NetworkFit]
    """The final networks, on every run."""
    tried: Sequence[tuple[int, int, float]]
    outliers: Floats
    """How many samples of each output were left out."""


def fit_networks(
    runs: Sequence[Recording], count: int | None, max_order: int, max_units: int, seed: int
) -> TrainedNetworks:
    """`runs` are evenly sampled and lack no input."""
    inputs, tables = list(runs[0].inputs), [signals(run) for run in runs]
    u, y = map(np.vstack, zip(*tables, strict=True))
    memory = max(correlation_time(np.nan_to_num(signal - np.nanmean(signal))[:MOST_JUDGED]) for signal in y.T)
    length = int(np.clip(MEMORIES * memory, *STRETCH))
    model = linear_start.linear_model(runs, 3 * length // 2, max_order)
    scaling = SignalScaling.of(u, y, linear_start.taps(model, inputs))
    firsts = np.cumsum([0, *map(len, runs)])
    record = [
        Stretch(scaling.drive(u), scaling.target(y), np.zeros(len(y), bool), scaling.limits, first)
        for (u, y), first in zip(tables, firsts, strict=False)
    ]
    folds = range(count or _networks_for(len(y)))
    length = SHORT_RECORD if len(y) <= SHORT_RECORD else length
    samples = max(SEARCH_STRETCHES // len(y.T), SEARCH_STRETCHES // 2) * length

    def screened(fit: NetworkFit) -> list[Stretch]:
        return _without_outliers(moved_to(fit, record)) if runs[0].outliers == "drop" else record

    def judging(record: Sequence[Stretch]) -> list[list[Stretch]]:
        return [excerpts(held_out(record, fold), MOST_JUDGED // 4, MOST_JUDGED, MOST_STRETCHES) for fold in folds]

    start = linear_start.linear_fit(model, inputs, scaling, excerpts(record, length, samples, MOST_STRETCHES))
    search = SizeSearch(judging(screened(start)), max_order, max_units, np.random.default_rng(seed))
    starts = search.judged(
        [moved_to(start, excerpts(each, length, samples, MOST_STRETCHES)) for each in search.records]
    )
    linear = search.changed(starts)
    linear = search.judged([whitened(fit) for fit in (linear if linear.loss <= starts.loss else starts).fits])
    chosen = search.best(linear)
    committee = search.committee(chosen)

    clean = screened(chosen.fits[0])
    search.records = judging(clean)
    chosen, linear = search.judged(chosen.fits), search.judged(linear.fits)
    if len(y) > samples:
        most = max(samples, MOST_SLOPES // (len(y.T) * len(chosen.fits[0].network.weights)))
        pairs = zip(chosen.fits, search.records, strict=True)
        longer = search.judged(
            [_retrained(fit, excerpts(each, 4 * length, most, MOST_STRETCHES)) for fit, each in pairs]
        )
        chosen = longer if longer.loss < chosen.loss else chosen
        fits = [moved_to(fit, clean) for fit in chosen.fits]
    elif len(folds) >= FOLDS:  # together they have seen every sample, and training each on all would make them alike
        fits = [moved_to(fit, clean) for fit in committee]
    else:
        everything = excerpts(clean, length, samples, MOST_STRETCHES)
        fits = [_safer(moved_to(_retrained(fit, everything), clean), moved_to(fit, clean)) for fit in chosen.fits]
    fits = [fit for fit in fits if not diverges(fit)]
    if not fits:
        raise InputError(UNSTABLE)
    dropped = np.isnan(np.vstack([each.target for each in clean])).sum(axis=0) - np.isnan(y).sum(axis=0)
    return TrainedNetworks(scaling, model, linear, chosen, fits, search.tried, dropped)


def _networks_for(samples: int) -> int:
    return 2 * FOLDS if samples <= SHORT_RECORD // 2 else FOLDS if samples <= SHORT_RECORD else 1


def _retrained(fit: NetworkFit, stretches: Sequence[Stretch]) -> NetworkFit:
    return train(moved_to(fit, stretches), LAST_ITERATIONS, LAST_PROGRESS)


def _safer(retrained: NetworkFit, earlier: NetworkFit) -> NetworkFit:
    """No sample is left to judge the retrained network by, but it must not diverge, nor fit the whole record worse."""
    return earlier if diverges(retrained) or retrained.loss(held=False) > earlier.loss(held=False) else retrained


def _without_outliers(fit: NetworkFit) -> list[Stretch]:
    """Lone samples that are far off. Errors count half, since a model that is inexact has heavy tails of its own."""
    sizes = np.abs(fit.errors)
    deviation = np.maximum(MEDIAN_TO_DEVIATION * np.nanmedian(sizes, axis=0), np.nanmean(sizes, axis=0))
    far = np.transpose(
        [outliers(errors / (2 * sd or np.inf)) for errors, sd in zip(fit.errors.T, deviation, strict=True)]
    )
    parts = np.split(far, np.cumsum([len(each.drive) for each in fit.stretches])[:-1])
    return [
        each._replace(target=np.where(part, np.nan, each.target))
        for each, part in zip(fit.stretches, parts, strict=True)
    ]
