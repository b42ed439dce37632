"""The numbers to estimate: the system's parameters, and any corrections to the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import inf
from typing import Literal, TypeAlias

import numpy as np
from scipy.linalg import lapack

from echolens.arrays import Floats
from echolens.inference.grid import Indices
from echolens.inference.screening import Mask

Kind: TypeAlias = Literal["parameter", "constant", "drift", "gain", "offset", "delay", "lag"]

FARTHEST = 1e9  # the factor by which a parameter on a log scale may leave its size
MANY_UNKNOWNS = 100
VAGUE = 100.0  # in sizes: a prior this wide only keeps what the data leave free from making a matrix singular


class Diverged(ArithmeticError):
    """The equations give NaN or overflow, or the trajectory does not come to rest."""


@dataclass(frozen=True)
class Quantity:
    """A `parameter` to estimate, a known `constant` set free, a parameter's `drift` over the record, or a sensor's or
    an input's `gain`, `offset`, `delay` or `lag`."""

    kind: Kind
    name: str
    guess: float
    size: float
    """How large it may plausibly be."""
    low: float = -inf
    high: float = inf
    per_run: bool = False
    prior: tuple[float, float] = (0.0, inf)
    """The mean and standard deviation of the user's prior."""

    @property
    def logarithmic(self) -> bool:
        """Whether it cannot change sign, and so moves by factors."""
        return self.kind == "parameter" and (self.low >= 0 or self.high <= 0)


@dataclass(frozen=True)
class Unknowns:
    """The quantities as one vector θ, in which one that is `per_run` has an entry for each run.

    Slopes along θ come as a column for each quantity: no sample depends on the entry of another run.
    """

    quantities: tuple[Quantity, ...]
    runs: int

    def __len__(self) -> int:
        return len(self.owner)

    def __add__(self, more: Sequence[Quantity]) -> "Unknowns":
        return Unknowns((*self.quantities, *more), self.runs)

    @cached_property
    def owner(self) -> Indices:
        """The quantity of each entry."""
        counts = np.array([self.runs if quantity.per_run else 1 for quantity in self.quantities], np.intp)
        return np.repeat(np.arange(len(counts)), counts)

    @cached_property
    def slots(self) -> Indices:
        """The entry of each quantity in each run."""
        local = np.array([quantity.per_run for quantity in self.quantities], bool)
        return np.asarray(np.searchsorted(self.owner, np.arange(len(local))) + np.outer(np.arange(self.runs), local))

    @property
    def shared(self) -> bool:
        return len(self) == len(self.quantities)

    @cached_property
    def guess(self) -> Floats:
        """Moved off zero where that is the end of a log scale."""
        guess = self._each("guess")
        inside = np.where(self._each("low") >= 0, 1, -1) * self.size / VAGUE
        return np.clip(np.where(self.logarithmic & (guess == 0), inside, guess), *self.bounds)

    @cached_property
    def size(self) -> Floats:
        return self._each("size")

    @cached_property
    def logarithmic(self) -> Mask:
        return self._each("logarithmic") > 0

    def of_kind(self, kind: Kind) -> Mask:
        return np.array([quantity.kind == kind for quantity in self.quantities], bool)[self.owner]

    @cached_property
    def stated(self) -> Floats:
        """The least and the greatest value of each entry, as two rows."""
        return np.array([self._each("low"), self._each("high")])

    @cached_property
    def bounds(self) -> Floats:
        """The same, with an end to each log scale."""
        bounds = self.stated
        reach = np.sort(np.where(bounds[0] >= 0, 1, -1) * np.outer([1 / FARTHEST, FARTHEST], self.size), axis=0)
        return np.where(self.logarithmic, np.clip(reach, *bounds), bounds)

    @cached_property
    def prior(self) -> Floats:
        """The mean and the standard deviation of each entry, as two rows."""
        return self._each("prior").reshape(-1, 2).T

    def scale(self, theta: Floats) -> Floats:
        """The change in each entry that counts as a large one."""
        return np.where(self.logarithmic, np.abs(theta), self.extent(theta))

    def extent(self, theta: Floats) -> Floats:
        return np.maximum(np.abs(theta), self.size)

    def moved(self, theta: Floats, change: Floats) -> Floats:
        """θ after a step that is `change` to first order."""
        factor = np.exp(np.divide(change, theta, out=np.zeros(change.shape), where=self.logarithmic))
        return np.asarray(np.clip(np.where(self.logarithmic, theta * factor, theta + change), *self.bounds))

    def towards(self, theta: Floats, target: Floats) -> Floats:
        """The `change` that moves θ to `target`."""
        ratio = np.divide(target, theta, out=np.ones(np.shape(target)), where=self.logarithmic)
        return np.where(self.logarithmic, theta * np.log(ratio), target - theta)

    def room(self, theta: Floats, radius: float) -> Floats:
        """The least and the greatest change within the bounds, and within `radius` times the scale."""
        reach = radius * self.scale(theta)
        return np.asarray(np.clip(self.towards(theta, self.bounds), -reach, reach))

    def damping(self, theta: Floats) -> Floats:
        """Added to the information, it stops an entry on a log scale where a further factor gains nothing."""
        return np.where(self.logarithmic, 0.01 / theta**2, 0)

    def by_node(self, vector: Floats, run: Indices) -> Floats:
        """Each quantity's entry of `vector` at each node, or as one row where all runs share it."""
        return vector[None] if self.shared else vector[self.slots[run]]

    def products(self, columns: Floats, run: Indices) -> Floats:
        """The inner products along θ of `columns`, which have a row a node. Any past the quantities' come last."""
        count = columns.shape[2]
        if self.shared:
            flat = columns.reshape(-1, count)
            return flat.T @ flat
        extra = len(self) + np.arange(count - len(self.quantities))
        starts = np.flatnonzero(np.diff(run, prepend=-1))
        slots = np.hstack([self.slots, np.tile(extra, (self.runs, 1))])[run[starts]]
        total = np.zeros((len(self) + len(extra),) * 2)
        np.add.at(total, (slots[:, :, None], slots[:, None, :]), np.add.reduceat(columns.mT @ columns, starts))
        return total

    def _each(self, attribute: str) -> Floats:
        return np.array([getattr(quantity, attribute) for quantity in self.quantities], float)[self.owner]


def factor(information: Floats) -> Floats:
    """The lower Cholesky factor, with as much added to the diagonal as rounding has taken away."""
    for ridge in 0, 1e-14, 1e-11, 1e-8, 1:
        root, failed = lapack.dpotrf(information + ridge * np.diag(np.diag(information)), lower=1)
        if not failed and np.isfinite(root).all():
            return np.asarray(root)
    raise Diverged


def solve(information: Floats, right: Floats) -> Floats:
    return np.asarray(lapack.dpotrs(factor(information), right, lower=1)[0]) if len(information) else right


def newton_step(information: Floats, gradient: Floats, room: Floats) -> Floats:
    """The step δ within `room` that minimises δᵀ information δ / 2 + gradientᵀ δ."""
    step, free = np.zeros(len(gradient)), room[0] < room[1]
    information, gradient, (low, high) = information[free][:, free], gradient[free], room[:, free]
    step[free] = found = -solve(information, gradient)
    if ((found < low) | (found > high)).any():
        from scipy.optimize import lsq_linear

        unit = np.diag(information) ** -0.5
        root = factor(information * np.outer(unit, unit)).T
        # The exact method frees one bound at a time, which takes too long with a parameter for each of many runs.
        method: Literal["bvls", "trf"] = "bvls" if len(found) < MANY_UNKNOWNS else "trf"
        bounds = low / unit, high / unit
        step[free] = (
            unit
            * lsq_linear(root, root @ (found / unit), bounds, method, lsq_solver="lsmr" if method == "trf" else None).x
        )
    return step
