"""Records for `discover`, each with a judge of the answer. All truth is made with SciPy."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.integrate import solve_ivp

import echolens
from benchmarks.attractors import Attractor, monomial, noisy
from echolens import Discovery, Equations, Floats, Recording

FUNCTIONS = {name: getattr(np, name) for name in ("sin", "cos", "exp", "log", "tanh", "abs")}
FUNCTIONS |= {"Abs": np.abs, "cot": lambda x: 1 / np.tan(x)}
MOST_EVALUATIONS = 50_000


@dataclass(frozen=True)
class Puzzle:
    recording: Recording
    wanted: set[tuple[str, str]]
    """The monomials to find, each with its state."""
    system: Equations | None = None
    hidden: int = 0

    def solve(self) -> Discovery:
        return echolens.discover(self.recording, self.system, hidden=self.hidden)

    def found(self, answer: Discovery) -> set[tuple[str, str]]:
        """The one new state is y."""
        return {(each.state.replace("h1", "y"), monomial(each.term.replace("h1", "y"))) for each in answer.terms}


def whole(flow: Attractor, level: float, rng: np.random.Generator, samples: int = 1000, hide: str = "") -> Puzzle:
    """With no equations."""
    t, truth = flow.record(rng, samples)
    measured = {name: y for name, y in noisy(truth, level, rng).items() if name not in hide}
    return Puzzle(Recording(t, measured), set(flow.terms), hidden=len(hide))


def gapped(flow: Attractor, level: float, rng: np.random.Generator, missing: int) -> Puzzle:
    """With any one state hidden, and with the equations less any `missing` terms.

    In half the draws, every coefficient but ±1 is unknown, and guessed to within a factor of 1.5.
    """
    terms, unknown = list(flow.terms.items()), rng.random() < 0.5
    lost, hidden = rng.permutation(len(terms))[:missing], rng.choice(list(flow.states))
    equations, parameters = {state: ["0"] for state in flow.states}, {}
    for k, ((state, factors), value) in enumerate(terms):
        if k not in lost:
            parameters[f"p{k}"] = {"guess": value * 1.5 ** rng.uniform(-1, 1)} if unknown and abs(value) != 1 else value
            equations[state].append(" * ".join([f"p{k}", *factors] if value != 1 or not factors else factors))
    system = Equations(
        equations={state: " + ".join(each[1:] or each) for state, each in equations.items()}, parameters=parameters
    )
    return Puzzle(whole(flow, level, rng, hide=hidden).recording, {terms[k][0] for k in lost}, system)


def textbook(entry: Mapping[str, Any], rng: np.random.Generator) -> tuple[Discovery, list[float]]:
    """An entry of ODEBench, and the R² of the answer's simulation from each of its two initial values."""
    t, names = np.linspace(0, 10, 150), [f"x_{k}" for k in range(entry["dim"])]
    truths = [simulated(entry["substituted"][0], names, start, t) for start in entry["init"]]
    measured = truths[0] * (1 + 0.05 * rng.standard_normal(truths[0].shape))
    answer = echolens.discover(Recording(t, dict(zip(names, measured, strict=True))))
    runs = [simulated([answer.equations[name] for name in names], names, start, t) for start in entry["init"]]
    errors = [
        np.sum((run - truth) ** 2) / truth.var(axis=1).sum() / len(t) for run, truth in zip(runs, truths, strict=True)
    ]
    return answer, [1 - error for error in errors]


@np.errstate(all="ignore")
def simulated(formulas: Sequence[str], names: Sequence[str], start: Sequence[float], t: Floats) -> Floats:
    """NaN if it overflows or stalls."""
    rates: Callable[..., Any] = eval(f"lambda {', '.join(names)}: [{', '.join(formulas)}]", dict(FUNCTIONS))
    budget, failed = iter(range(MOST_EVALUATIONS)), np.full((len(names), len(t)), np.nan)
    try:
        path = solve_ivp(
            lambda _, y: (next(budget), rates(*y))[1], t[[0, -1]], start, "LSODA", t, rtol=1e-8, atol=1e-10
        )
    except StopIteration:
        return failed
    return path.y if path.success else failed
