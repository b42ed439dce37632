"""Score tests of what the model does not allow for, and a parameter would otherwise absorb.

Each such thing is one more unknown, and its test is one more column through the filter that the fit already has.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, expit

from echolens.arrays import Floats
from echolens.inference.grid import Grid
from echolens.inference.likelihood import Filtered, Solution
from echolens.inference.misfit import SLIGHT, Misfit, Spectrum
from echolens.inference.model import Point
from echolens.inference.optimisation import Fit
from echolens.inference.recursion import FEW_STATES
from echolens.inference.selection import priced, rigid
from echolens.inference.unknowns import Diverged, Quantity, newton_step, solve

RISK, DOUBT = 0.01, 0.1  # the chance of correcting a model that was right, and of doubting it
PLAUSIBLE = 0.2  # of a signal or a constant: the size of a fault that could have gone unnoticed
ROUNDING = 1e-5  # in sizes: a misfit this small comes from the digits in a file, or from an integrator
FAINT = 0.01  # of the innovations' variance: a long, precise record shows countless flaws that gain less
MOST_TRIALS = 3
NUMBERS = 2e6  # in all the columns of a kind of test, past which that kind waits for a sign of trouble


class Term(NamedTuple):
    """Something that the equation of a state may lack."""

    state: str
    formula: str


class Test(NamedTuple):
    what: Quantity | Term
    statistic: float
    """The deviance that it would gain: χ² with one degree of freedom, if the model is right."""
    estimate: float
    change: Floats
    """Of θ and then of every challenge, if this one were estimated too."""
    scores: "Scores"


class Departure(NamedTuple):
    """How far another model's solution is from the fit."""

    states: Floats
    """The root mean square, for each state."""
    ends: Floats
    """At the last node of each segment."""
    theta: Floats
    """Of its first entries, or of all."""

    @classmethod
    def of(cls, states: Floats, theta: Floats, grid: Grid) -> "Departure":
        """From the differences."""
        return cls(np.sqrt(np.mean(states**2, axis=0)), states[np.roll(grid.starts, -1) - 1], np.abs(theta))


@dataclass(frozen=True)
class Scores:
    """Every challenge, linearised about one solution."""

    solution: Solution
    tried: Sequence[Quantity | Term]
    columns: Filtered
    """For each quantity of θ, then each challenge in units of its plausible size, and last the misfit."""

    @classmethod
    def of(cls, solution: Solution, quantities: Sequence[Quantity], most_terms: int) -> "Scores":
        model, states = solution.model, solution.point.states
        wider, after = model.corrected(solution.point, quantities)
        if solution.noise.stochastic:
            # Smoothed states know the process noise that follows them, which would bias every test. Filtered ones,
            # and the predictions from them, do not.
            after = after._replace(states=states + solution.unmoved.means[:, : states.shape[1], -1])
            linear = wider.linearise(after)
            solution = Solution(model.linearise(solution.point._replace(states=after.states)), solution.noise)
            predicted = after.states + linear.forcing[..., -1]
            readings = wider.linearise(after._replace(states=predicted)).slopes
        else:
            linear, predicted = wider.linearise(after), states
            readings = linear.slopes
        terms = dict(_terms(solution, (after.states[model.grid.before] + predicted) / 2, most_terms))
        sizes = np.append(np.ones(len(model.unknowns.quantities)), [quantity.size for quantity in quantities])
        forcing = np.dstack([linear.forcing[..., :-1] * sizes, *terms.values()])
        found = solution.filter(forcing, np.pad(readings * sizes, [(0, 0), (0, 0), (0, len(terms))]))
        columns = (np.dstack([part, own[..., -1]]) for part, own in zip(found, solution.filtered, strict=True))
        return cls(solution, [*quantities, *terms], Filtered(*columns))

    @cached_property
    def normal(self) -> tuple[Floats, Floats]:
        """The information and the gradient. Each challenge has a prior of its plausible size."""
        unknowns, theta = self.solution.model.unknowns, self.solution.point.theta
        products = unknowns.products(self.columns.innovations, self.solution.model.grid.run)
        information, gradient = self.solution.with_priors(products[:-1, :-1], products[:-1, -1])
        information[len(theta) :, len(theta) :] += np.eye(len(self.tried))
        held = np.flatnonzero(np.abs(unknowns.room(theta, 1) / unknowns.scale(theta)).min(axis=0) < 1e-6)
        information[held, held] *= 1e12  # one on its bound cannot give way
        return information, gradient

    @cached_property
    def steps(self) -> tuple[Floats, Floats, Floats]:
        """θ's own step; the further change for each challenge, as a column; and the deviance that each gains."""
        (information, gradient), count = self.normal, len(self.solution.point.theta)
        across = information[:count, count:]
        solved = solve(information[:count, :count], np.column_stack([across, gradient[:count]]))
        absorbed, own = solved[:, :-1], np.pad(-solved[:, -1], (0, len(self.tried)))
        pulls = absorbed.T @ gradient[:count] - gradient[count:]
        amounts = pulls / np.maximum(np.diag(information)[count:] - np.vecdot(across.T, absorbed.T), 1)
        amounts[[getattr(what, "kind", "") == "lag" for what in self.tried] & (amounts < 0)] = 0
        return own, np.vstack([-absorbed, np.eye(len(amounts))]) * amounts, amounts * pulls

    def tests(self, statistics: Floats, changes: Floats) -> Iterator[Test]:
        for k, what in enumerate(self.tried):
            amount = changes[k - len(self.tried), k]
            estimate = what.guess + amount * what.size if isinstance(what, Quantity) else amount
            yield Test(what, float(statistics[k]), float(estimate), changes[:, k], self)

    def along(self, columns: Floats, changes: Floats, misfit: bool = False) -> Floats:
        """`columns` combined as each column of `changes` says, with or without the `misfit` that is there already."""
        unknowns = self.solution.model.unknowns
        weights = np.vstack([changes, np.full(changes.shape[1], float(misfit))])
        if unknowns.shared:
            return np.asarray(np.tensordot(columns, weights, 1))
        slots = np.hstack([unknowns.slots, np.tile(np.arange(len(unknowns), len(weights)), (unknowns.runs, 1))])
        return np.asarray(columns @ weights[slots][self.solution.model.grid.run])

    def departure(self, change: Floats, origin: Point) -> Departure:
        """From `origin`, after this change."""
        states, theta = self.solution.point
        moves = self.solution.kalman.smooth(*(self.along(part, change[:, None], True) for part in self.columns))
        apart = states + moves[:, : states.shape[1], 0] - origin.states
        return Departure.of(apart, theta + change[: len(theta)] - origin.theta, self.solution.model.grid)


@dataclass(frozen=True)
class Challenges:
    """Every test of one fit."""

    fit: Fit
    spectrum: Spectrum
    tests: list[Test]
    """Strongest first."""
    scores: Scores | None = None
    rigid: Fit | None = None
    """The fit without the noise that was added to the model."""
    passed_over: tuple[tuple[float, Departure], ...] = ()
    """Corrections that did about as well as one that was adopted, each with its probability."""

    @classmethod
    def of(cls, fit: Fit) -> "Challenges":
        solution, noise, spectrum = fit.solution, fit.noise, Spectrum.of(fit.solution)
        if Misfit.of(solution).typical.max() < ROUNDING:
            return cls(fit, spectrum, [])
        loose = noise.stochastic or noise.colour.any()
        allowed = int(NUMBERS * (10 if loose or not spectrum.white else 1) / solution.point.states.size)
        sensors = len(noise.white) if len(noise.white) <= FEW_STATES or not spectrum.white else 0
        quantities = list(_quantities(fit))[: max(allowed, 4 * sensors, 1)]
        scores = Scores.of(solution, quantities, allowed // 10)
        _, changes, gains = scores.steps
        columns = scores.along(scores.columns.innovations, changes)
        inflation = spectrum.inflation(columns)
        for k in [] if spectrum.white else np.argsort(-gains)[:MOST_TRIALS]:  # a fault must not hide in its own misfit
            left = Spectrum.of_errors(solution, scores.columns.innovations[..., -1] + columns[..., k])
            inflation[k] = min(inflation[k], *left.inflation(columns[..., [k]]))
        tests = list(scores.tests(gains / inflation, changes))
        # Noise that was added to the model may stand in for a fault and hide it, so each is also tried in its place.
        strict = rigid(fit)
        with suppress(Diverged):
            if strict and not strict.noise.stochastic:
                others = Scores.of(strict.solution, quantities, allowed // 10)
                own, changes, _ = others.steps
                changes = changes + own[:, None]
                gains = (merit(fit) - _profiled(others, changes)) / spectrum.overall.max()
                rigid_tests = {test.what: test for test in others.tests(gains, changes)}
                tests = [
                    max(pair, key=_statistic) for pair in [(test, rigid_tests.get(test.what, test)) for test in tests]
                ]
        return cls(fit, spectrum, sorted(tests, key=_statistic, reverse=True), scores, strict)

    @cached_property
    def threshold(self) -> float:
        return float(chdtri(1, RISK / max(len(self.tests), 1)))

    @property
    def lacking(self) -> bool:
        """Whether the best test would clearly take variance out of the innovations, which are then not all noise."""
        return any(test.statistic > max(2 * self.threshold, FAINT * self.fit.model.freedom) for test in self.tests[:1])

    @cached_property
    def binding(self) -> tuple[float, Floats]:
        """The deviance that the parameters' bounds cost, and where θ would be without them."""
        fit, unknowns, theta = self.fit, self.fit.model.unknowns, self.fit.solution.point.theta
        free = np.outer([-np.inf, np.inf], np.ones(len(fit.gradient)))
        room = free.copy()
        room[:, : len(theta)] = np.where(unknowns.of_kind("parameter"), unknowns.stated - theta, room[:, : len(theta)])
        inside, beyond = (newton_step(fit.information, fit.gradient, limits) for limits in (room, free))
        cost = (beyond - inside) @ fit.information @ (beyond - inside)
        along = np.vecdot(
            fit.solution.filtered.innovations[..., :-1],
            unknowns.by_node((beyond - inside)[: len(theta)], fit.model.grid.run)[:, None],
        )
        return float(cost / self.spectrum.inflation(along[..., None])[0]), theta + beyond[: len(theta)]

    @cached_property
    def released(self) -> float:
        """The same cost by the score test, which also sees a bound that added noise has come to stand in for."""
        constants = [(test.what, test.statistic) for test in self.tests if isinstance(test.what, Quantity)]
        estimated = self.fit.model.system.unknowns
        return max((gain for what, gain in constants if what.kind == "constant" and what.name in estimated), default=0)

    @cached_property
    def departures(self) -> list[tuple[float, Departure]]:
        """Those of the other plausible models, each with its probability."""
        # A strong sign may be the shadow of a fault that is not among the tests, so every one near it counts.
        bar = max(chdtri(1, DOUBT / len(self.tests)), self.tests[0].statistic / 2) if self.tests else 0
        rivals = [(float(expit((test.statistic - bar) / 2)), test.change, test.scores) for test in self.tests]
        if self.lacking and isinstance(self.tests[0].what, Term):  # the true term is only like it, and may do more
            rivals[0] = (rivals[0][0], 2 * rivals[0][1], rivals[0][2])
        rivals = sorted([*rivals, *self._exchanges()], key=lambda rival: -rival[0])[: 4 * MOST_TRIALS]
        origin = self.fit.solution.point
        found = [(weight, scores.departure(change, origin)) for weight, change, scores in rivals if weight > DOUBT / 2]
        return [*found, *self.passed_over]

    def _exchanges(self) -> Iterator[tuple[float, Floats, Scores]]:
        """Each challenge in the place of a correction, with its odds: one sensor's gain can pass for another's."""
        if not (scores := self.scores):
            return
        unknowns, theta = self.fit.model.unknowns, self.fit.solution.point.theta
        for entry in np.flatnonzero(~unknowns.of_kind("parameter")).tolist():
            adopted, (information, gradient) = unknowns.quantities[unknowns.owner[entry]], scores.normal
            for k, what in enumerate(scores.tried, len(theta)):
                # Beside an instrument's fault the equations have the benefit of the doubt, and a delay is a delay.
                if adopted.kind != "drift" if isinstance(what, Term) else adopted.kind == what.kind == "delay":
                    continue
                change, free = np.zeros(len(gradient)), [*range(entry), *range(entry + 1, len(theta)), k]
                change[entry] = adopted.guess - theta[entry]
                change[free] = -solve(information[np.ix_(free, free)], (gradient + information @ change)[free])
                rise = change @ (2 * gradient + information @ change)
                if isinstance(what, Term) or what.guess + change[k] * what.size >= what.low:
                    yield float(expit(-rise / 2 / self.spectrum.overall.max())), change, scores


def _profiled(scores: Scores, changes: Floats) -> Floats:
    """The deviance after each column of `changes`, with each sensor's noise scaled to what is then left."""
    solution = scores.solution
    squares = np.square(scores.along(scores.columns.innovations, changes, misfit=True)).sum(axis=0)
    counts, free = solution.used.sum(axis=0)[:, None], solution.noise.entries("white")
    squares[free] = counts[free] * (1 + np.log(squares[free] / np.maximum(counts[free], 1) + 1e-3))
    rest = priced(solution) - solution.deviance + solution.normaliser + solution.over_samples(solution.errors.misfit)
    return np.asarray(squares.sum(axis=0) + rest)


def _statistic(test: Test) -> float:
    return float(np.nan_to_num(test.statistic))


def merit(fit: Fit) -> float:
    """The deviance, with a price for the noise and none for θ, which the tests' threshold stands for."""
    return priced(fit.solution) - fit.solution.occam


def _quantities(fit: Fit) -> Iterator[Quantity]:
    model, scales, theta = fit.model, fit.noise.scales, fit.point.theta
    grid, system = model.grid, model.system
    moment = max(grid.usual_dt, PLAUSIBLE * grid.correlation_lag * grid.usual_dt)
    candidates = [
        Quantity("constant", name, value, PLAUSIBLE * (abs(value) or 1))
        for name, value in system.values.items()
        if name not in system.unknowns
    ]
    candidates += [
        Quantity("constant", quantity.name, theta[slot], PLAUSIBLE * abs(theta[slot]))
        for quantity, slot in zip(model.unknowns.quantities, model.unknowns.slots[0], strict=True)
        if quantity.kind == "parameter" and not quantity.per_run and theta[slot]
        if np.isclose(theta[slot], [quantity.low, quantity.high], rtol=1e-6, atol=0).any()
    ]
    for name in model.driving:
        spread = np.nanstd(np.concatenate([run.inputs.get(name, []) for run in grid.recordings]))
        candidates += [Quantity("delay", name, 0.0, 2 * moment), Quantity("offset", name, 0.0, PLAUSIBLE * spread)]
    for name, size, counted in zip(grid.sensors, scales.sensors, grid.follows("poisson"), strict=True):
        if not counted:
            candidates += [Quantity("gain", name, 1.0, PLAUSIBLE), Quantity("offset", name, 0.0, PLAUSIBLE * size)]
            candidates += [Quantity("delay", name, 0.0, 2 * moment), Quantity("lag", name, 0.0, 2 * moment, low=0.0)]
    for quantity, slot in zip(model.unknowns.quantities, model.unknowns.slots[0], strict=True):
        if quantity.kind == "parameter" and quantity.name not in system.timing:
            candidates.append(Quantity("drift", quantity.name, 0.0, PLAUSIBLE * abs(theta[slot] or quantity.size)))
    present = {(quantity.kind, quantity.name) for quantity in model.unknowns.quantities}
    return (quantity for quantity in candidates if (quantity.kind, quantity.name) not in present)


def _terms(solution: Solution, middle: Floats, most: int) -> Iterator[tuple[Term, Floats]]:
    """The commonest omissions, unless there are over `most`, with their effects on links that have this `middle`."""
    model, grid, scales = solution.model, solution.model.grid, solution.noise.scales
    names, size = model.system.states, len(scales.states)
    if size * (1 + 3 * size + size * (size + 1) // 2) > most:
        return
    shapes, factors = {"1": np.ones(len(grid))}, {}
    for name, y in zip(names, middle.T, strict=True):
        shapes[name] = y
        if min(-y.min(), y.max()) > SLIGHT * np.ptp(y):
            shapes |= {f"{name}**3": y**3, f"sign({name})": np.sign(y), f"{name} * abs({name})": y * np.abs(y)}
        # A state far from zero, such as a temperature, has its natural origin nearer to its range.
        origin = y.min() * (y.min() > np.ptp(y) / 4)
        factors[f"({name} - {origin:.4g})" if origin else name] = y - origin
    for one, other in combinations_with_replacement(factors, 2):
        shapes[f"{one} * {other}"] = factors[one] * factors[other]
    spread = (solution.linear.transition + np.eye(size)) * (grid.dt / grid.usual_dt / 2)[:, None, None]
    # An equation such as x' = v defines the unit of a hidden v, so a multiple of v is not missing from it.
    leading = (np.abs(solution.linear.transition[model.probes] - np.eye(size)).mean(axis=0) * scales.states).argmax(1)
    defined = [names[j] if j != k and model.hidden[j] else None for k, j in enumerate(leading.tolist())]
    for formula, shape in shapes.items():
        if level := np.sqrt(np.mean(shape**2)):
            for k in [k for k in range(size) if formula != defined[k]]:
                effect = shape / level * PLAUSIBLE * scales.states[k] / grid.correlation_lag
                yield Term(names[k], formula), spread[..., k] * effect[:, None]
