"""How often small fits of exact equations reach the optimum, beside SciPy's least squares from 20 starts.

Neither is told the noise. Both answers are rated by one likelihood, with a noise level for each signal, against the
best of the two and of least squares started at the truth.
"""

import argparse
import secrets
from collections import Counter
from dataclasses import replace
from functools import partial
from time import process_time

import numpy as np
from numpy.random import Generator
from scipy.optimize import approx_fprime, least_squares

import echolens
from benchmarks.scoreboard.reconstruct import draw
from benchmarks.scoreboard.reconstruct.problems import Problem
from benchmarks.scoreboard.reconstruct.truth import Unsuitable

STARTS, SCATTER = 20, 100  # the guess, and others within this factor of it
FARTHEST = 1e5  # from the guess, so that no trial is too fast to integrate
REACHED = 3.84  # in deviance: within the 95% interval of any one parameter
TOLERANCE, NUDGE = 1e-9, 1e-5


class LeastSquares:
    """Its unknowns are the logarithms of the parameters over their guesses, and then the starts over their scales."""

    def __init__(self, problem: Problem) -> None:
        self.study, self.readings = problem.study, problem.records[0]["measured"]
        self.guesses = np.array([problem.settings["parameters"][name]["guess"] for name in self.study.unknown])
        self.starts = [state for state in self.study.model.equations if state not in self.study.told]
        self.seen = [self.readings.get(state, self.readings[self.study.measured[0]]) for state in self.starts]
        self.scales = np.array([np.abs(signal).max() for signal in self.seen])

    def point(self, values: dict[str, float]) -> np.ndarray:
        parameters = np.maximum([values[name] for name in self.study.unknown], 1e-300)
        return np.r_[np.log(parameters / self.guesses), [values[state] for state in self.starts] / self.scales]

    def residuals(self, point: np.ndarray) -> np.ndarray:
        """Scaled so that their sum of squares is the geometric mean of the signals' own, as the likelihood has it."""
        logs, starts = np.split(point, [len(self.guesses)])
        values = np.r_[self.guesses * np.exp(logs), self.scales * starts]
        named = dict(zip([*self.study.unknown, *self.starts], values, strict=True))
        run = replace(self.study.run, values=self.study.run.values | named)
        try:
            states = run.at(run.t, TOLERANCE)
        except Unsuitable:
            states = {name: 1e3 * signal for name, signal in self.readings.items()}
        misses = np.array([(states[name] - signal) / signal.std() for name, signal in self.readings.items()])
        sizes = np.linalg.norm(misses, axis=1, keepdims=True)
        return (misses / sizes * np.exp(np.log(sizes).mean())).ravel()

    def deviance(self, point: np.ndarray) -> float:
        residuals = self.residuals(point)
        return len(residuals) * np.log(residuals @ residuals)

    def descend(self, point: np.ndarray) -> float:
        reach = np.r_[np.full(len(self.guesses), np.log(FARTHEST)), np.full(len(self.starts), np.inf)]
        slopes = partial(approx_fprime, f=self.residuals, epsilon=NUDGE)
        ended = least_squares(self.residuals, point, slopes, (-reach, reach), ftol=1e-5, gtol=1e-14, max_nfev=60)
        return self.deviance(ended.x)

    def search(self, rng: Generator) -> float:
        """A measured state starts at its first sample, and a hidden one at random below the first signal's size."""
        first, hidden = [signal[0] for signal in self.seen] / self.scales, ~np.isin(self.starts, self.study.measured)
        logs = rng.uniform(-1, 1, (STARTS, len(self.guesses))) * np.log(SCATTER) * (np.arange(STARTS) > 0)[:, None]
        return min(self.descend(np.r_[some, np.where(hidden, rng.random(len(first)), first)]) for some in logs)


def noisy_problem(rng: Generator) -> Problem:
    """The likelihood of a clean record has no finite optimum."""
    problem = draw("small", rng)
    return problem if np.isfinite(problem.study.snr_db) else noisy_problem(rng)


def ours(problem: Problem, peer: LeastSquares) -> tuple[float, str]:
    try:
        fit = problem.solve()
    except echolens.InputError:
        return np.inf, "refused"
    return peer.deviance(peer.point(fit.values | {name: path[0] for name, path in fit.states.items()})), fit.verdict


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--only", type=int, nargs="+", metavar="INDEX")
    given = parser.parse_args()
    chosen, reached, seconds = given.only or range(given.problems), Counter(), Counter()
    print(f"optimum --seed {given.seed}")
    for index in chosen:
        rng = np.random.default_rng([given.seed, index])
        problem = noisy_problem(rng)
        peer, start = LeastSquares(problem), process_time()
        (deviance, verdict), between = ours(problem, peer), process_time()
        found = {"echolens": deviance, "SciPy": peer.search(rng)}
        seconds.update(echolens=between - start, SciPy=process_time() - between)
        best = min(*found.values(), peer.descend(peer.point(problem.study.run.values)))
        reached.update(name for name in found if found[name] <= best + REACHED)
        excess = ", ".join(f"{name} +{found[name] - best:.1f}" for name in found)
        print(f"{index:4} {problem.about['system']:22} {verdict:16} deviance: {excess}", flush=True)
    for name in seconds:
        print(f"{name} reached the optimum in {reached[name]} of {len(chosen)}, in {seconds[name]:.3g} s of processor.")


if __name__ == "__main__":
    main()
