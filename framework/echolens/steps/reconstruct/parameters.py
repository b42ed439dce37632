"""θ and its intervals under the user's names."""

from collections.abc import Iterator

import numpy as np

from echolens.arrays import Floats
from echolens.inference.estimation import Estimation
from echolens.inference.intervals import Intervals
from echolens.inference.model import NUDGE
from echolens.inference.optimisation import Fit
from echolens.results import Z95, Estimate
from echolens.steps.reconstruct.result import Correction


def estimates(intervals: Intervals) -> tuple[dict[str, Estimate], dict[str, tuple[Estimate, ...]]]:
    """Each parameter, and each run's value of those that are `per_run`. Those count as their mean in the first."""
    unknowns, entries = intervals.fit.model.unknowns, _entries(intervals)
    shared, per_run = {}, {}
    for column, (name, given) in enumerate(intervals.fit.model.system.unknowns.items()):
        shared[name] = entries[unknowns.slots[0, column]]
        if given.per_run:
            per_run[name] = tuple(entries[slot] for slot in unknowns.slots[:, column])
            shared[name] = _estimate(intervals, values(intervals.fit)[name], _means(intervals.fit)[column])
    return shared, per_run


def values(fit: Fit) -> dict[str, float]:
    return dict(zip(fit.model.system.unknowns, (_means(fit) @ fit.point.theta).tolist(), strict=True))


def correlation(intervals: Intervals) -> dict[str, dict[str, float]]:
    names, means = list(intervals.fit.model.system.unknowns), _means(intervals.fit)
    covariance = means @ intervals.covariance @ means.T
    table = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    return {
        name: dict(zip(names, row, strict=True)) for name, row in zip(names, table.clip(-1, 1).tolist(), strict=True)
    }


def derived(intervals: Intervals) -> dict[str, Estimate]:
    """Each derived quantity, as its mean over the runs.

    Its interval is its range over the ellipsoid whose shadows are the parameters' intervals. That is exact for a
    function of one parameter, and to first order the delta method.
    """
    model, theta, covariance = intervals.fit.model, intervals.fit.point.theta, intervals.covariance
    if not model.system.options.derived:
        return {}

    def at(thetas: Floats) -> dict[str, Floats]:
        found = model.system.derived_values(model.run_values(thetas), model.conditions)
        return {
            name: np.broadcast_to(value, (len(thetas), model.unknowns.runs)).mean(axis=1)
            for name, value in found.items()
        }

    sd, (low, high), results = np.sqrt(np.diag(covariance)), intervals.ends, {}
    steps = NUDGE * model.unknowns.scale(theta)
    for name, probed in at(theta + np.vstack([np.diag(steps), 0 * theta])).items():
        slopes = (probed[:-1] - probed[-1]) / steps
        way = np.outer([-1, 1], np.nan_to_num(covariance @ slopes / sd / np.sqrt(slopes @ covariance @ slopes)))
        reach = np.nan_to_num(np.where(way > 0, high - theta, theta - low), posinf=1e100)
        # Parameters on a log scale keep their ratios along the way.
        target = np.where(way > 0, theta + reach, theta - reach)
        ratios = np.maximum(target / theta, 1e-100) ** np.abs(way)
        ends = at(np.where(model.unknowns.logarithmic, theta * ratios, theta + way * reach))[name]
        ends = np.where(np.abs(ends) > 1e50 * abs(probed[-1]), np.sign(ends) * np.inf, ends)
        spread = (
            Z95 * np.sqrt(slopes @ covariance @ slopes) if ends.min() > probed[-1] or ends.max() < probed[-1] else 0
        )
        results[name] = Estimate(
            float(probed[-1]), float(min(*ends, probed[-1] - spread)), float(max(*ends, probed[-1] + spread))
        )
    return results


def corrections(found: Estimation) -> Iterator[Correction]:
    fit, entries = found.fit, _entries(found.intervals)
    model, noise = fit.model, fit.noise
    for flaw in found.flaws:
        yield Correction(flaw.kind, flaw.sensor, Estimate(*[float(flaw.amount)] * 3))
    for quantity, slot in zip(model.unknowns.quantities, model.unknowns.slots[0], strict=True):
        if quantity.kind != "parameter":
            yield Correction(quantity.kind, quantity.name, entries[slot])
    runs = model.grid.recordings
    for name, variance in zip(model.system.inputs, noise.inputs, strict=True):
        if variance and not any(name in run.noise for run in runs):
            # From sixth differences, of which about one in three is independent.
            factors = np.exp(np.array([0, -1, 1]) * Z95 * np.sqrt(1.5 / max(map(len, runs))))
            yield Correction("input noise", name, Estimate(*(np.sqrt(variance) * factors).tolist()))


def _entries(intervals: Intervals) -> list[Estimate]:
    return [Estimate(*row) for row in np.vstack([intervals.fit.point.theta, intervals.ends]).T.tolist()]


def _means(fit: Fit) -> Floats:
    """The weights along θ of each parameter's mean over the runs."""
    owned = fit.model.unknowns.owner == np.arange(len(fit.model.system.unknowns))[:, None]
    return np.asarray(owned / owned.sum(axis=1, keepdims=True))


def _estimate(intervals: Intervals, value: float, slopes: Floats) -> Estimate:
    reach = Z95 * float(np.sqrt(slopes @ intervals.covariance @ slopes))
    return Estimate(value, value - reach, value + reach)
