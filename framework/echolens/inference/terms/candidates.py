"""The terms that an equation may lack, how likely each is beforehand, and what each would do to the record.

A term c φ(t, y, u) in the equation for state i moves the end of a link by c ∫ Φ(s) eᵢ φ(s) ds, where Φ(s) carries a
change at the time s to that end. This is linear in c, so a fit's own filter weighs all terms at once, with no solve.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, combinations, combinations_with_replacement, pairwise
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.linalg import norm
from scipy.linalg import orth

from echolens.arrays import Floats
from echolens.dynamics.equations import Equations
from echolens.dynamics.flow import forcing_table
from echolens.inference.likelihood import Solution
from echolens.inference.model import NUDGE, Model, Point

DEGREE = 3
ZIPF = 1.5  # a term's prior odds fall by this power of the number of terms that are as simple
GENEROUS = 5.0  # terms may cancel one another, so each can be this many times its state's usual rate of change
KNEES = (0.03, 0.3, 1.0)  # in a signal's root mean square: where a saturation is tried before its constant is fitted
KNEE_PRICE = 3.0  # in deviance: the Occam factor of that constant
WAVE_PRICE = 2 * np.log(3)  # at most one state in three is an angle in radians
ALIKE = 1e-9  # of a term's variance: with less than this of its own, it is another term in disguise
NOISE_SHARE = 0.05  # of a signal's range: how far noise may take it past zero, if it never changes sign
MOST_PANELS = 4


class Candidate(NamedTuple):
    formula: str
    """`{k}` stands for a saturation's constant."""
    price: float
    """−2 log of its prior odds."""
    knees: tuple[float, ...] = ()
    """The values of that constant to try."""
    signal: str = ""
    """The one that saturates. An equation takes one saturation of each, since two could cancel to any shape."""

    def at(self, knee: float | str) -> str:
        return self.formula.format(k=knee) if self.knees else self.formula


@dataclass(frozen=True)
class Quadrature:
    """A trajectory at the nodes of Simpson's rule within each link, with a panel for each step of the integrator."""

    model: Model
    scope: Mapping[str, Floats]
    """All that a formula may name, with a row for each of those nodes."""
    carried: Floats
    """Φ(s) ds at each."""

    @classmethod
    def of(cls, model: Model, point: Point, causal: bool = False) -> "Quadrature":
        """A `causal` path knows only where each link starts, and ends where the equations lead."""
        grid, system, (states, theta) = model.grid, model.system, point
        values, scheme, panels = model.values(theta), model.stepping(theta), min(model.scheme.substeps, MOST_PANELS)
        shares = np.linspace(0, 1, 2 * panels + 1)[:, None]
        half = replace(scheme, substeps=-(-scheme.substeps // (2 * panels)))
        path, steps = [states[grid.before]], []
        for start, end in pairwise(grid.t[grid.before] * (1 - shares) + grid.t * shares):
            moved = model.flow_between(half, start, end).linearise(path[-1], values, model.free)
            path.append(moved.value)
            steps.append(np.nan_to_num(moved.by_state))
        # Whatever the equations lack acts all along the link.
        along = np.array(path) + (not causal) * shares[..., None] * (states - path[-1])
        onward = list(
            accumulate(steps[::-1], np.matmul, initial=np.broadcast_to(np.eye(len(system.states)), steps[0].shape))
        )
        weights = np.array([1, *[4, 2] * (panels - 1), 4, 1])[:, None] * grid.dt / (6 * panels)
        t = grid.t - grid.dt * np.clip(1 - shares, 1e-6, 1 - 1e-6)  # inside the link: an input may step at its ends
        forcing = np.empty((*t.shape, len(system.forcing_names)))
        for run, row in enumerate(model.run_values(theta) if system.forcing_names else ()):
            links = grid.run == run
            forcing[:, links] = [forcing_table(system, scheme, grid.drives[run], each, row) for each in t[:, links]]
        signals = zip(
            [*system.states, *system.forcing_names], np.dstack([along, forcing]).transpose(2, 0, 1), strict=True
        )
        scope = {"t": t, **dict(zip(system.defaults, values.T, strict=True)), **{name: y.copy() for name, y in signals}}
        return cls(model, scope, np.array(onward[::-1]) * weights[..., None, None])

    def __call__(self, formula: str) -> Floats:
        words = self.model.system.vocabulary
        tree = words.formula(formula, ("terms",)).tree
        return np.broadcast_to(words.value(tree, self.scope), self.carried.shape[:2])

    def innovations(self, solution: Solution, formulas: Sequence[str]) -> Floats:
        """What a unit of each formula adds to the whitened innovations: by node, sensor, equation and formula.

        One that has no value somewhere on the path adds nothing.
        """
        shapes = np.array([self(formula) for formula in formulas])
        shapes[~np.isfinite(shapes).all(axis=(1, 2))] = 0
        silent = np.zeros((*self.model.grid.z.shape, len(shapes)))
        pushes = (carried.transpose(1, 2, 0) @ shapes.T for carried in np.moveaxis(self.carried, 3, 0))
        return np.stack([solution.filter(push, silent).innovations for push in pushes], axis=2)


@dataclass(frozen=True)
class Library:
    """The candidates for every equation, simplest first."""

    candidates: list[Candidate]
    widths: Floats
    """The prior deviation of each one's coefficient, with a row an equation. It takes the units out, and is zero where
    the equation's own parameters can already make that term."""
    shapes: Floats
    """Each one along the trajectory, at unit length."""

    @classmethod
    def of(cls, path: Quadrature, degree: int = DEGREE, own: Sequence[str] = ()) -> "Library":
        """The usual candidates that this trajectory can tell apart, and the user's `own`."""
        model, states = path.model, path.model.system.states
        inputs = [*model.driving, *(name for name, values in model.conditions.items() if np.ptp(values))]
        signals = {name: path(name)[-1] for name in [*states, *inputs]}
        kinds = [*_products(states, inputs, degree), *_bends({name: signals[name] for name in states}, model)]
        kinds[0] += [Candidate(formula, 0.0) for formula in own]
        candidates, spreads, seen = [], [], np.empty((0, len(model.grid)))
        for kind, rank in zip(kinds, 1 + np.cumsum([len(kind) for kind in kinds]), strict=True):
            for candidate in kind:
                shape = np.nan_to_num(path(candidate.at(np.median(candidate.knees or 0)))[1], posinf=0, neginf=0)
                unit = shape / (norm(shape) or 1)
                if unit.any() and (np.abs(seen @ unit) < 1 - ALIKE).all():
                    candidates.append(candidate._replace(price=candidate.price + 2 * ZIPF * np.log(rank)))
                    spreads.append(shape.std() or np.abs(shape).max() * _variation(signals.values()))
                    seen = np.vstack([seen, unit])
        sizes = np.array([signals[name].std() for name in states])
        rates = np.where(sizes > 0, sizes, 1) / (model.grid.correlation_lag * model.grid.usual_dt)
        new = _beyond_parameters(path, rates, seen) > ALIKE
        return cls(candidates, GENEROUS * np.outer(rates, 1 / np.array(spreads)) * new, seen)

    def without(self, path: Quadrature, terms: Iterable[tuple[str, str]]) -> "Library":
        """Less the multiples of these formulas, each in the equation for its state."""
        widths = self.widths.copy()
        for state, formula in terms:
            shape = path(formula)[1]
            widths[path.model.system.states.index(state), abs(self.shapes @ shape) > (1 - ALIKE) * norm(shape)] = 0
        return replace(self, widths=widths)

    def __len__(self) -> int:
        return int(np.count_nonzero(self.widths))

    @cached_property
    def variants(self) -> list[tuple[int, float]]:
        """The place of each candidate, with a knee. A saturation comes once for each."""
        return [(k, knee) for k, each in enumerate(self.candidates) for knee in each.knees or [0.0]]

    @property
    def formulas(self) -> list[str]:
        """Those of the `variants`."""
        return [self.candidates[k].at(knee) for k, knee in self.variants]


def _variation(signals: Iterable[Floats]) -> float:
    """The least of any signal about its mean. A constant term may have to cancel that mean."""
    return min([1.0, *(float(y.std() / np.abs(y).mean()) for y in signals if y.std())])


def _beyond_parameters(path: Quadrature, rates: Floats, units: Floats) -> Floats:
    """For each equation and each shape of unit length, the share of it that no change in the parameters makes."""
    system, scope = path.model.system, path.scope
    tied = system.vocabulary.sources(*(sensor.tree for sensor in system.sensors.values())) | system.timing
    free = [name for name, given in system.unknowns.items() if not given.prior and name not in tied]
    if not (free and isinstance(system, Equations)):
        return np.ones((len(rates), len(units)))

    def nudged(name: str, sign: int) -> Floats:
        moved = replace(path, scope={**scope, name: scope[name] + sign * NUDGE * np.where(scope[name], scope[name], 1)})
        return np.ravel([moved(each.text)[1] for each in system.derivatives.values()] / rates[:, None])

    slopes = np.nan_to_num([nudged(name, 1) - nudged(name, -1) for name in free], posinf=0, neginf=0).T
    basis = orth(slopes / np.maximum(norm(slopes, axis=0), np.finfo(float).tiny), rcond=ALIKE**0.5)
    return np.asarray(1 - np.square(units @ basis.reshape(len(rates), units.shape[1], -1)).sum(axis=2))


def count(states: int, inputs: int, degree: int) -> int:
    """The most usual candidates that there can be, in all equations together."""
    with_inputs = comb(states + inputs + min(degree, 2), min(degree, 2)) - comb(states + min(degree, 2), min(degree, 2))
    return states * (comb(states + degree, degree) + with_inputs + 4 * states + comb(2 * states, 2) + comb(states, 2))


def _products(states: Sequence[str], inputs: Sequence[str], degree: int) -> list[list[Candidate]]:
    """By degree. An input takes part up to the second, and a constant is about as common as a term of that one."""
    kinds: list[list[Candidate]] = [[], [Candidate("1", 0.0)], *([] for _ in range(degree - 2))]
    for power in range(1, degree + 1):
        for factors in map(Counter, combinations_with_replacement([*states, *(inputs if power < 3 else ())], power)):
            formula = " * ".join(name + f"**{n}" * (n > 1) for name, n in factors.items())
            kinds[power - 1].append(Candidate(formula, 0.0))
    return kinds


def _bends(states: Mapping[str, Floats], model: Model) -> Iterator[list[Candidate]]:
    """Sines and cosines, quadratic drag and saturations. Dry friction is a saturation with a sharp knee."""
    bends, angles = [], []
    velocities = [formula.text for formula in getattr(model.system, "derivatives", {}).values()]
    for name, y in states.items():
        knees = tuple((np.sqrt(np.mean(y**2)) * np.array(KNEES)).tolist())
        # Over less than a radian a sine is a polynomial, and over several between samples it is noise.
        if np.ptp(y) > 1 > np.median(np.abs(y - y[model.grid.before])) and name not in velocities:
            angles.append(name)
            bends += [Candidate(f"{wave}({name})", WAVE_PRICE) for wave in ("sin", "cos")]
        if min(y.max(), -y.min()) > NOISE_SHARE * np.ptp(y):
            bends.append(Candidate(f"{name} * abs({name})", 0.0))
            bends.append(Candidate(f"tanh({name} / {{k}})", KNEE_PRICE, knees, name))
        elif y.any():
            bends.append(Candidate(f"{name} / ({{k}} + abs({name}))", KNEE_PRICE, knees, name))
            bends.append(Candidate(f"{name}**2 / ({{k}}**2 + {name}**2)", KNEE_PRICE, knees, name))
    yield bends
    waves = [f"{wave}({name})" for name in angles for wave in ("sin", "cos")]
    products = [f"{one} * {other}" for one, other in combinations(waves, 2)]
    yield [
        Candidate(formula, WAVE_PRICE)
        for formula in [*products, *(f"sin({x} - {y})" for x, y in combinations(angles, 2))]
    ]
