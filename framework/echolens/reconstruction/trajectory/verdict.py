"""Whether to trust a fit and, if not, why and what to try."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.dynamics.flow import angles
from echolens.reconstruction.trajectory.constants import Contradiction
from echolens.reconstruction.trajectory.evidence import Fit
from echolens.reconstruction.trajectory.identifiability import blind, mirrored, traded
from echolens.reconstruction.trajectory.intervals import Deviations
from echolens.reconstruction.trajectory.misfit import MISLEADING, Misfit
from echolens.results import Verdict

# Misfits over a correlation time, in the signal's size. Each is large enough to mislead.
RANDOM, SUDDEN = 0.35, 0.5
STATE_SHIFT, PARAMETER_SHIFT = 0.03, 0.1  # in sizes: how far a wrong constant may have moved the estimates
VAGUE_STATE, VAGUE_PARAMETER = 0.5, 1.0  # deviations, in sizes, that leave a value undetermined
EXPLAINED = 0.1  # of a signal's spread: a fit that varies less has explained nothing
AS_GOOD = 6.0  # in deviance: odds of 1 to 20
DISTINCT = 5.0  # in deviations
MOST_NAMES = 12


@dataclass(frozen=True)
class Finding:
    verdict: Verdict
    message: str
    names: Sequence[str] = ()


def structural(fit: Fit) -> Iterator[Finding]:
    """What no amount of such data could determine."""
    if unseen := blind(fit):
        yield Finding(
            "not_identifiable",
            f"Nothing measured depends on {_list(unseen)}. Measure it, give its `initial` value, or remove it.",
            unseen,
        )
    if names := [name for name in traded(fit) if name not in unseen]:
        trade = "trade off: they can change together" if len(names) > 1 else "is free: it can change"
        yield Finding(
            "not_identifiable",
            f"{_list(names)} {trade} and leave every sample as it is. "
            "Hold a parameter at a known value, give an `initial` value, or measure another state.",
            names,
        )
    if not set(flipped := mirrored(fit)) <= {*names, *unseen}:
        yield Finding(
            "not_identifiable",
            f"A mirror solution, with the sign of {_list(flipped)} flipped, fits exactly as well. "
            "Give a nonzero `initial` value or a bound, or measure a signal that changes sign with it.",
            flipped,
        )


def disagreements(fit: Fit, systematic: NDArray[np.bool_], contradiction: Contradiction | None) -> Iterator[Finding]:
    """Misfits that are large enough to mislead."""
    problem, scales = fit.objective.problem, fit.objective.scales
    size, misfit = len(scales.states), Misfit.of(fit)
    limits = np.where(systematic, MISLEADING, np.append(np.full(size, RANDOM), np.full(len(problem.sensors), np.inf)))
    severity = misfit.typical / limits
    stands_out = misfit.peak > 6 * misfit.typical
    severity = np.maximum(severity, np.where(stands_out, misfit.peak / SUDDEN, 0))
    if severity.max() > 1:
        row = int(severity.argmax())
        name, node = [*problem.system.states, *problem.sensors][row], misfit.node[row]
        run = f" of run {problem.grid.opens[: node + 1].sum()}" if problem.grid.opens.sum() > 1 else ""
        what, fix = (
            ("equation for", "Look for a missing term or input, a wrong constant, or a sensor's offset or gain; or try other guesses.")
            if row < size
            else ("sensor", "Check its column, offset and `noise`, and the equations behind it.")
        )
        yield Finding(
            "poor_fit",
            f"The {what} {name} disagrees with the data by {misfit.typical[row]:.0%} of the signal's size, and by "
            f"{misfit.peak[row]:.0%} around t = {problem.grid.t[node]:.6g}{run}. {fix} "
            "If the trouble is at that time only, leave it out with `window`.",
        )
    elif (problem.predict(fit.point).std(axis=0) < EXPLAINED * scales.sensors).all():
        message = f"The equations explain none of the variation in {_list(problem.sensors)}."
        yield Finding("poor_fit", f"{message} Check the columns and the unit of time, or try other guesses.")
    if contradiction:
        given = problem.system.values[contradiction.name]
        misleads = (contradiction.shift > np.append(STATE_SHIFT * scales.states, PARAMETER_SHIFT * scales.parameters)).any()
        if misleads or abs(contradiction.value - given) > PARAMETER_SHIFT * abs(given):
            yield Finding(
                "poor_fit" if misleads else "ok",
                f"The data disagree with {contradiction.name} = {given:g} and point towards "
                f"{contradiction.value:.3g}. Estimate it: `{contradiction.name}: {{guess: {given:g}}}`.",
            )


def practical(fits: Sequence[Fit], deviations: Deviations) -> Iterator[Finding]:
    """What this recording is too short or too noisy to determine."""
    best = fits[0]
    problem, scales = best.objective.problem, best.objective.scales
    names = np.array([*problem.system.states, *problem.unknowns])
    typical = np.append(np.quantile(deviations.states, 0.75, axis=0), deviations.parameters)
    vague = typical > np.append(VAGUE_STATE * scales.states, VAGUE_PARAMETER * scales.parameters)
    if vague.any():
        yield Finding(
            "not_identifiable",
            f"This recording says too little about {_list(names[vague].tolist())}. "
            "Record for longer or with less noise, excite the system more, or hold a parameter at a known value.",
            names[vague].tolist(),
        )
    overall = np.append(np.sqrt(np.mean(deviations.states**2, axis=0)), deviations.parameters)
    for rival in (fit for fit in fits[1:] if fit.deviance < best.deviance + AS_GOOD):
        turns = np.round((rival.point.states - best.point.states) / (2 * np.pi))
        turns *= np.isin(problem.system.states, angles(problem.system))
        unwound = replace(rival.point, states=rival.point.states - 2 * np.pi * turns)
        distinct = best.point.apart(unwound, problem.free) > DISTINCT * overall
        if distinct.any():
            other = ", ".join(f"{name} = {rival.point.values[k]:.4g}" for name, k in zip(problem.unknowns, problem.free, strict=True))
            yield Finding(
                "not_identifiable",
                f"Another solution{other and f' ({other})'} fits as well, with different {_list(names[distinct].tolist())}. "
                "Rule one out with a bound or an `initial` value, or measure another state.",
                names[distinct].tolist(),
            )
            return


def _list(names: Sequence[str]) -> str:
    *most, last = names if len(names) <= MOST_NAMES else [*names[:MOST_NAMES], f"{len(names) - MOST_NAMES} more"]
    return f"{', '.join(most)} and {last}" if most else last
