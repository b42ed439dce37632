"""Whether to trust a fit and, if not, why and what to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from echolens.results import Verdict
from echolens.steps.reconstruct.trajectory.constants import Contradiction
from echolens.steps.reconstruct.trajectory.evidence import Fit
from echolens.steps.reconstruct.trajectory.identifiability import blind, mirrored, traded
from echolens.steps.reconstruct.trajectory.intervals import Deviations
from echolens.steps.reconstruct.trajectory.misfit import MISLEADING, Misfit
from echolens.steps.reconstruct.trajectory.step import Step
from echolens.steps.reconstruct.trajectory.whiteness import Pattern
from echolens.turns import whole_turns

# All of these are in sizes.
RANDOM, SUDDEN = 0.35, 0.5  # misfits that mislead although they are not systematic
STATE_SHIFT, PARAMETER_SHIFT = 0.025, 0.1  # how far a wrong constant may have moved the estimates
VAGUE_STATE, VAGUE_PARAMETER = 0.5, 1.0  # deviations that leave a value undetermined
EXPLAINED = 0.1  # a fit that varies less has explained nothing

STANDS_OUT = 6.0  # a peak over the typical misfit, beyond what Gaussian errors reach
AS_GOOD = 6.0  # in deviance: odds of 1 to 20
DISTINCT = 5.0  # in deviations
UNSETTLED, UNSETTLED_A_SAMPLE = 10.0, 0.02  # in J: kinks in the equations always leave a little to gain
MOST_NAMES = 12


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    message: str
    names: Sequence[str] = ()


def structural(fit: Fit) -> Iterator[Finding]:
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


def disagreements(fit: Fit, misfit: Misfit, pattern: Pattern, contradiction: Contradiction | None) -> Iterator[Finding]:
    """Misfits that are large enough to mislead."""
    problem, scales = fit.objective.problem, fit.objective.scales
    random = np.append(np.full(len(scales.states), RANDOM), np.full(len(scales.sensors), np.inf))
    severity = np.maximum(
        misfit.typical / np.where(pattern.systematic, MISLEADING, random),
        np.where(misfit.peak > STANDS_OUT * misfit.typical, misfit.peak / SUDDEN, 0),
    )
    if severity.max() > 1:
        yield _disagreement(fit, misfit, int(severity.argmax()))
    elif (problem.predict(fit.point).std(axis=0) < EXPLAINED * scales.sensors).all():
        cause = f"The equations explain none of the variation in {_list(problem.sensors)}."
        yield Finding("poor_fit", f"{cause} Check the columns and the unit of time, or try other guesses.")
    if contradiction:
        name, given = contradiction.name, problem.system.values[contradiction.name]
        allowed = np.append(STATE_SHIFT * scales.states, PARAMETER_SHIFT * scales.parameters)
        misleads = (contradiction.shift > allowed).any()
        if misleads or abs(contradiction.value - given) > PARAMETER_SHIFT * abs(given):
            cause = f"The data disagree with {name} = {given:g} and point towards {contradiction.value:.3g}."
            yield Finding("poor_fit" if misleads else "ok", f"{cause} Estimate it: `{name}: {{guess: {given:g}}}`.")


def practical(fits: Sequence[Fit], deviations: Deviations) -> Iterator[Finding]:
    """What this recording is too short or too noisy to determine. `fits` come best first."""
    objective = deviations.posterior.step.objective
    problem, scales, best = objective.problem, objective.scales, fits[0]
    names = [*problem.system.states, *problem.unknowns]
    # The upper quartile: a state may be vague at the very start, or in a gap, and known elsewhere.
    usual = np.append(np.quantile(deviations.states, 0.75, axis=0), deviations.parameters)
    allowed = np.append(VAGUE_STATE * scales.states, VAGUE_PARAMETER * scales.parameters)
    if vague := list(compress(names, usual > allowed)):
        fix = "Record for longer or with less noise, excite the system more, or hold a parameter at a known value."
        yield _undetermined(vague, f"This recording says too little about {_list(vague)}.", fix)
    overall = np.append(np.sqrt(np.mean(deviations.states**2, axis=0)), deviations.parameters)
    for rival in (fit.point for fit in fits[1:] if fit.deviance < best.deviance + AS_GOOD):
        turns = problem.turning * whole_turns(rival.states - best.point.states)
        apart = best.point.apart(replace(rival, states=rival.states - turns), problem.free)
        if distinct := list(compress(names, apart > DISTINCT * overall)):
            values = zip(problem.unknowns, rival.values[list(problem.free)], strict=True)
            other = ", ".join(f"{name} = {value:.4g}" for name, value in values)
            cause = f"Another solution{other and f' ({other})'} fits as well, with different {_list(distinct)}."
            fix = "Rule one out with a bound or an `initial` value, or measure another state."
            yield _undetermined(distinct, cause, fix)
            return


def convergence(step: Step) -> Iterator[Finding]:
    if step.gain > UNSETTLED + UNSETTLED_A_SAMPLE * step.objective.problem.freedom:
        fix = "Try better guesses or bounds, or a shorter `window`."
        yield Finding("not_converged", f"The solve did not settle. {fix}")


def _disagreement(fit: Fit, misfit: Misfit, row: int) -> Finding:
    problem, node = fit.objective.problem, misfit.node[row]
    grid, name = problem.grid, [*problem.system.states, *problem.sensors][row]
    run = f" of run {grid.opens[: node + 1].sum() - 1}" if grid.opens.sum() > 1 else ""
    if row < len(problem.system.states):
        what, fix = "equation for", "Look for a missing term or input, a wrong constant, or a sensor's offset."
    else:
        what, fix = "sensor", "Check its column, offset, gain and `noise`, and the equations behind it."
    return Finding(
        "poor_fit",
        f"The {what} {name} disagrees with the data by {misfit.typical[row]:.0%} of the signal's size, and by "
        f"{misfit.peak[row]:.0%} around t = {grid.t[node]:.6g}{run}. {fix} Try other guesses too, or leave "
        "that time out with `window`.",
    )


def _undetermined(names: Sequence[str], cause: str, fix: str) -> Finding:
    return Finding("not_identifiable", f"{cause} {fix}", names)


def _list(names: Sequence[str]) -> str:
    *most, last = names if len(names) <= MOST_NAMES else [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES} more"]
    return f"{', '.join(most)} and {last}" if most else last
