"""Whether to trust a fit and, if not, why and what to try."""

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from echolens.inference import feedback
from echolens.inference.diffusion import input_push
from echolens.inference.estimation import Estimation
from echolens.inference.identifiability import blind, mirrored, traded
from echolens.inference.misfit import SLIGHT, STANDS_OUT
from echolens.inference.optimisation import Fit
from echolens.inference.remedies import VAGUE
from echolens.inference.unknowns import Quantity
from echolens.results import Z95, Verdict

# All of these are in sizes.
MISLEADING, SUDDEN = 0.08, 0.5  # a systematic misfit, and that of one moment, that take the estimates with them
STATE_SHIFT = 0.025  # how far a wrong constant may have moved a state

MOST_NAMES = 12


class Finding(NamedTuple):
    verdict: Verdict
    message: str
    names: Sequence[str] = ()


def findings(found: Estimation) -> list[Finding]:
    """Causes before their symptoms, which are left out."""
    if not found.converged:
        return [_unconverged()]
    echoed = list(_feedback(found))
    listed = [*echoed, *_structural(found.fit), *_contradictions(found)]
    for check in _misfits, _convergence, _practical:
        if all(finding.verdict == "ok" for finding in listed) or (check is _practical and found.ties):
            listed += check(found)
    if not echoed and any(f.verdict != "ok" for f in listed) and (names := feedback.controlled(found.fit)):
        listed.insert(0, _echoed(names, found.fit))
    if any(finding.verdict == "not_identifiable" for finding in listed):
        listed += _vanishing(found, [name for finding in listed for name in finding.names])
    return listed


def _vanishing(found: Estimation, named: list[str]) -> Iterator[Finding]:
    unknowns = found.fit.model.unknowns
    entries = np.flatnonzero(unknowns.logarithmic & (found.intervals.ends == 0).any(axis=0))
    if names := [
        name for k in np.unique(unknowns.owner[entries]) if (name := unknowns.quantities[k].name) not in named
    ]:
        yield _undetermined(
            names, f"The data cannot tell {_list(names)} from zero.", "Only one end of its interval is known."
        )


def _feedback(found: Estimation) -> Iterator[Finding]:
    if len(found.fit.model.unknowns) and found.challenges.tests and (names := feedback.echoes(found.fit)):
        yield _echoed(names, found.fit)


def _echoed(inputs: list[str], fit: Fit) -> Finding:
    cause = f"The input {_list(inputs)} only answers what is measured, through feedback, so it cannot show the plant."
    fix = "Move the set point, or add a signal of your own to the input, while you record."
    return _undetermined(list(fit.model.system.unknowns), cause, fix)


def _structural(fit: Fit) -> Iterator[Finding]:
    """What no amount of such data could determine."""
    if unseen := blind(fit):
        cause = f"Nothing measured depends on {_list(unseen)}."
        yield _undetermined(unseen, cause, "Measure it, give its `initial` value, or remove it.")
    if names := [name for name in traded(fit) if name not in unseen]:
        trade = "trade off: they can change together" if len(names) > 1 else "is free: it can change"
        cause = f"{_list(names)} {trade} and leave every sample as it is."
        fix = "Hold a parameter at a known value, give an `initial` value, or measure another state."
        yield _undetermined(names, cause, fix)
    if not set(flipped := mirrored(fit)) <= {*names, *unseen}:
        cause = f"A mirror solution, with the sign of {_list(flipped)} flipped, fits exactly as well."
        fix = "Give a nonzero `initial` value or a bound, or measure a signal that changes sign with it."
        yield _undetermined(flipped, cause, fix)


def _contradictions(found: Estimation) -> Iterator[Finding]:
    """A bound or a known constant that the data dispute."""
    challenges, fit = found.challenges, found.fit
    unknowns, theta = fit.model.unknowns, fit.point.theta
    cost, beyond = challenges.binding
    if cost > 1 or challenges.released:
        quantities = [unknowns.quantities[column] for column in unknowns.owner]
        excess = np.array([max(q.low - value, value - q.high) for q, value in zip(quantities, beyond, strict=True)])
        entry = int(np.argmax(excess * np.sqrt(np.diag(fit.information))[: len(theta)]))
        quantity, value = quantities[entry], beyond[entry]
        key, bound = ("min", quantity.low) if value < quantity.low else ("max", quantity.high)
        cause = f"{quantity.name} is held at its bound, `{key}: {bound:g}`, and the data point towards {value:.3g}."
        verdict: Verdict = "poor_fit" if max(cost, challenges.released) > 3**2 else "ok"
        if verdict != "ok" or bound:  # that a rate may be zero is no news
            yield Finding(verdict, f"{cause} Move the bound, or look for what the equations lack.")
    tests = challenges.tests
    for test in tests:
        if (
            isinstance(what := test.what, Quantity)
            and what.kind == "constant"
            and what.name not in fit.model.system.unknowns
        ):
            if test.statistic > max(2 * challenges.threshold, tests[0].statistic / 2):
                on_states, _, on_theta = test.scores.departure(test.change, fit.solution.point)
                misleads = (on_states > STATE_SHIFT * fit.noise.scales.states).any()
                misleads |= (on_theta > SLIGHT * unknowns.extent(theta)).any()
                if misleads or abs(test.estimate - what.guess) > SLIGHT * abs(what.guess):
                    cause = (
                        f"The data disagree with {what.name} = {what.guess:g} and point towards {test.estimate:.3g}."
                    )
                    fix = f"Estimate it: `{what.name}: {{guess: {what.guess:g}}}`."
                    yield Finding("poor_fit" if misleads else "ok", f"{cause} {fix}")
            return


def _misfits(found: Estimation) -> Iterator[Finding]:
    """Those large enough to mislead. White process noise is part of the model, whatever its size."""
    fit, misfit, challenges = found.fit, found.intervals.misfit, found.challenges
    grid, noise, size = fit.model.grid, fit.noise, len(fit.model.system.states)
    lasting = np.append(
        np.zeros(size, bool), noise.persistence * (noise.colour > 0) > 2 * grid.correlation_lag * grid.usual_dt
    )
    systematic = lasting | challenges.lacking | (not challenges.spectrum.white)
    # Noise alone moves a state through the inputs, and a sensor's mean, by this much over a correlation time.
    pushed = np.zeros(size)
    for index in np.flatnonzero(noise.inputs).tolist():
        pushed += np.mean(input_push(fit.solution.linear, index, noise.inputs[index] ** 0.5) ** 2, axis=0)
    chance = np.append(
        np.sqrt(grid.correlation_lag * pushed) / noise.scales.states, noise.errors_of_means(grid) / noise.scales.sensors
    )
    severity = np.maximum(
        systematic * np.sqrt(np.maximum(misfit.typical**2 - chance**2, 0)) / MISLEADING,
        np.where(misfit.peak > STANDS_OUT * misfit.typical, misfit.peak / SUDDEN, 0),
    )
    if severity.max() > 1:
        yield _disagreement(found, int(severity.argmax()))
    elif (np.nanstd(fit.solution.linear.readings, axis=0) < SLIGHT * noise.scales.sensors).all():
        cause = f"The equations explain none of the variation in {_list(grid.sensors)}."
        yield Finding("poor_fit", f"{cause} Check the columns and the unit of time, or try other guesses.")


def _disagreement(found: Estimation, row: int) -> Finding:
    model, misfit = found.fit.model, found.intervals.misfit
    grid, node, name = model.grid, misfit.node[row], [*model.system.states, *model.grid.sensors][row]
    run = f" of run {grid.recordings[grid.run[node]].label or grid.run[node]}" if len(grid.recordings) > 1 else ""
    if row < len(model.system.states):
        what, fix = "equation for", "Look for a missing term or input, a wrong constant, or a sensor's offset."
    else:
        what, fix = "sensor", "Check its column, offset, gain and `noise`, and the equations behind it."
    if run and model.unknowns.shared:
        fix += " If the runs differ, give a parameter `per_run: true`."
    return Finding(
        "poor_fit",
        f"The {what} {name} disagrees with the data by {misfit.typical[row]:.0%} of the signal's size, and by "
        f"{misfit.peak[row]:.0%} around t = {grid.t[node]:.6g}{run}. {fix} Try other guesses too, or leave "
        "that time out with `window`.",
    )


def _convergence(found: Estimation) -> Iterator[Finding]:
    # A kink in the equations always leaves a little to gain.
    if found.fit.unfinished > 10 + 0.02 * found.fit.model.freedom:
        yield _unconverged()


def _unconverged() -> Finding:
    return Finding(
        "not_converged", "The search did not come to rest. Try better guesses or bounds, or a shorter `window`."
    )


def _practical(found: Estimation) -> Iterator[Finding]:
    """What this recording is too short or too noisy to determine."""
    fit, intervals = found.fit, found.intervals
    model, theta, (low, high) = fit.model, fit.point.theta, intervals.ends
    unknowns = model.unknowns
    own = unknowns.of_kind("parameter")
    entries = [unknowns.quantities[column].name for column in unknowns.owner]
    for rival in found.ties[:1]:
        there, names = rival.point.theta, found.apart(rival)
        other = ", ".join(f"{name} = {value:.4g}" for name, value in compress(zip(entries, there, strict=True), own))
        cause = f"Another solution ({other:.300}) fits as well, with different {_list(names)}."
        if rival.aliased:
            cause += " It swings faster than the sampling can show."
        yield _undetermined(names, cause, "Rule one out with a bound or an `initial` value, or measure another state.")
    # The upper quartile: a state may be vague at the very start, or in a gap, and known elsewhere.
    # Its range counts what the fit has smoothed away, and a state that is measured is never unknown.
    sizes = np.hypot(
        fit.noise.scales.at(model, fit.point).states, np.median(intervals.states, axis=0) * fit.noise.stochastic
    )
    unsure = model.hidden & (np.quantile(intervals.states, 0.75, axis=0) > VAGUE * sizes)
    loose = own & ((high - low) / 2 > Z95 * unknowns.extent(theta))
    if unsure.any() or loose.any():
        names = list(dict.fromkeys([*compress(model.system.states, unsure), *compress(entries, loose)]))
        fix = "Record for longer or with less noise, excite the system more, or hold a parameter at a known value."
        yield _undetermined(names, f"This recording says too little about {_list(names)}.", fix)
    elif fit.aliased and not found.ties and all(run.uniform for run in model.grid.recordings) and len(theta):
        cause = "The fit swings faster than the sampling can show, so a slower one may pass through the same samples."
        yield _undetermined(list(model.system.unknowns), cause, "Sample faster, or try smaller guesses.")


def _undetermined(names: Sequence[str], cause: str, fix: str) -> Finding:
    return Finding("not_identifiable", f"{cause} {fix}", names)


def _list(names: Sequence[str]) -> str:
    *most, last = names if len(names) <= MOST_NAMES else [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES} more"]
    return f"{', '.join(most)} and {last}" if most else last
