"""Whether the residuals are the white noise that σ and q describe, judged against simulated residuals."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.fft import next_fast_len, rfft

from echolens.arrays import Floats
from echolens.steps.reconstruct.trajectory.evidence import exact
from echolens.steps.reconstruct.trajectory.misfit import moving_sums, running_totals
from echolens.steps.reconstruct.trajectory.noise import MOST_MEMORY
from echolens.steps.reconstruct.trajectory.posterior import Posterior
from echolens.steps.reconstruct.trajectory.stacks import layout
from echolens.steps.reconstruct.trajectory.step import Step

FEWEST_SPANS = 4  # of the longest length tested
CHANCE_NODES, MOST_DRAWS = 40_000, 16  # enough draws are made to hold this many nodes
SURE = 3.5  # standard deviations: many spans and equations are tested at once
LINE, LINE_SHARE = 15.0, 0.02  # a spectral line's height over chance, and the least power in such lines
SMOOTHING = 5  # frequencies


@dataclass(frozen=True)
class Pattern:
    """An entry for each equation and then each sensor."""

    excess: Floats
    """How many times larger than chance the residuals' sums are, at the worst span. At least 1."""
    systematic: NDArray[np.bool_]
    """Whether the error is steady, slow or periodic."""

    @classmethod
    def of(cls, posterior: Posterior) -> "Pattern":
        step = posterior.step
        objective, count = step.objective, len(step.residuals)
        size = len(objective.scales.states)
        spans = np.array([4**k for k in range(15) if 4**k * FEWEST_SPANS <= max(count, FEWEST_SPANS)])
        if exact(objective):  # the equations then have no error, and the fit absorbs next to no noise
            tested, share = slice(size, None), objective.seen.mean(axis=0)
            usual_sums, usual_spectrum, freedom = np.outer(spans, share), share[:, None], share * count
        else:
            tested, freedom, rng = slice(None), posterior.freedom, np.random.default_rng(0)
            draws = int(np.clip(CHANCE_NODES // count, 2, MOST_DRAWS))
            chance = [_powers(step, _chance_residuals(step, rng), tested, spans) for _ in range(draws)]
            usual_sums, usual_spectrum = (np.mean(power, axis=0) for power in zip(*chance, strict=True))
            padded = np.pad(usual_spectrum, [(0, 0), (SMOOTHING // 2, SMOOTHING // 2)], "reflect")
            usual_spectrum = moving_sums(padded, SMOOTHING) / SMOOTHING
        sums, spectrum = _powers(step, step.residuals, tested, spans)

        # The cube root of a mean square is close to Gaussian (Wilson and Hilferty).
        scatter = 2 / 9 / np.minimum(count / spans[:, None], np.maximum(freedom, 1))
        ratio, by_chance = sums / usual_sums, (1 - scatter + SURE * np.sqrt(scatter)) ** 3
        excess, lines = np.ones(step.residuals.shape[1]), np.zeros(step.residuals.shape[1], bool)
        excess[tested] = np.sqrt(np.where(np.isfinite(ratio) & (ratio > by_chance), ratio, 1).max(axis=0))
        in_lines = np.sum(spectrum, axis=1, where=spectrum > LINE * usual_spectrum)
        lines[tested] = in_lines > LINE_SHARE * spectrum.sum(axis=1)
        lasting = np.append(np.zeros(size, bool), objective.levels.memory >= MOST_MEMORY)
        return cls(excess, (excess > 1) | lines | lasting)


def _powers(step: Step, residuals: Floats, tested: slice, spans: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """The mean square of the residuals' sums over each span, and their periodogram."""
    signals = residuals.T[tested].copy()
    signals[: len(signals) - len(step.objective.scales.sensors), step.objective.problem.grid.starts] = 0
    totals = running_totals(signals)
    sums = (totals[:, span:] - totals[:, :-span] for span in spans)
    mean_squares = np.array([np.vecdot(each, each) / each.shape[1] for each in sums])
    periodogram = np.abs(rfft(signals, next_fast_len(len(residuals), real=True))) ** 2 / len(residuals)
    return mean_squares, periodogram


def _chance_residuals(step: Step, rng: np.random.Generator) -> Floats:
    """Residuals as the fit would leave them if σ and q told the whole truth."""
    jacobian = step.jacobian
    draw = np.multiply(rng.standard_normal(step.residuals.shape), jacobian.weights > 0, order=layout(jacobian.size))
    return jacobian.remainder(draw[..., None], step.cholesky.solve(jacobian.pull(draw[..., None])))[..., 0]
