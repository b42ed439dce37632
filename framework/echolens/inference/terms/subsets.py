"""The best sets of terms about one trajectory, where the evidence for every set has a closed form.

With the states integrated out, a change δ in the coefficients c leaves the misfit m + 2 gᵀδ + δᵀ H δ. In units of the
coefficients' prior deviations, the set S then has the deviance

    D(S) = min [m + 2 gᵀδ + δᵀ H δ + |c + δ|²] + log det(H + I)ₛ + Σₛ price,      with c + δ = 0 outside S.

Where the equations are loose this is a regression in weak form, and where they are exact it is a score test.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np

from echolens.arrays import Floats
from echolens.inference.grid import Indices
from echolens.inference.unknowns import factor, solve

Subset: TypeAlias = frozenset[int]

NEIGHBOURS = 12  # of the best set, which may be its rivals
MOST_RESTARTS = 4
FEW = 12  # terms, among which every move is quickly weighed
NARROWINGS = 4.0 ** -np.arange(5)


@dataclass(frozen=True)
class Quadratic:
    information: Floats
    """H + I."""
    gradient: Floats
    """g + c."""
    misfit: float
    coefficients: Floats
    prices: Floats
    groups: Indices
    """A set has at most one term of each."""
    most: float = np.inf
    """Terms in a set."""
    seen: dict[Subset, float] = field(default_factory=dict, init=False)
    """D of each set that a descent has passed."""

    def explore(self, starts: Iterable[Subset]) -> None:
        """Descend from each start. Then bar each term of the best set in turn, so that several may take its place."""
        for start in starts:
            self.descend(self.pruned(start))
        best = None
        for _ in range(MOST_RESTARTS):
            if best == (best := min(self.seen, key=self.seen.__getitem__)):
                break
            for term in best:
                self.descend(self.descend(best - {term}, barred=term))
        members = sorted(min(self.seen, key=self.seen.__getitem__))
        moves = self.moves(members)[1].ravel()
        for move in np.argsort(moves)[: min(NEIGHBOURS, np.isfinite(moves).sum())].tolist():
            near = self.moved(members, move)
            self.seen[frozenset(near)] = self.solved(near)[2]

    def pruned(self, start: Subset) -> Subset:
        """Backward elimination from a large set, by updates of rank one. Each round starts afresh, for the digits."""
        members = np.array(sorted(start), np.intp)
        while (count := len(members)) > FEW:
            change, covariance, _ = self.solved(members.tolist())
            values, kept = (self.coefficients + change)[members], np.ones(count, bool)
            for _ in range(count // 4):
                variances = np.diag(covariance)
                losses = np.where(kept, values**2 / variances + np.log(variances) - self.prices[members], np.inf)
                if not losses[weakest := losses.argmin()] < 0:
                    return frozenset(members[kept].tolist())
                share, kept[weakest] = covariance[weakest] / variances[weakest], False
                values, covariance = values - share * values[weakest], covariance - np.outer(share, covariance[weakest])
            members = members[kept]
        return frozenset(members.tolist())

    def descend(self, start: Subset, barred: int | None = None) -> Subset:
        """Drop terms while that gains. Otherwise add or exchange the one that gains most, until none does."""
        members, last = sorted(start), np.inf
        while True:
            deviance, moves = self.moves(members)
            if len(members) > self.most:
                members = self.moved(members, int(moves[:, -1].argmin() + 1) * moves.shape[1] - 1)
                continue
            self.seen[frozenset(members)] = deviance
            if barred is not None:
                moves[:, barred] = np.inf
            if moves[:, -1].min() < 0:
                moves[:, :-1] = np.inf
            if not (moves.min() < 0 and deviance < last):
                break
            members, last = self.moved(members, int(moves.argmin())), deviance
        return frozenset(members)

    def moves(self, members: list[int]) -> tuple[float, Floats]:
        """D of a set, and its change as a member (a row) gives way to a term (a column). The last of each is none."""
        change, covariance, deviance = self.solved(members)
        slope, values = self.gradient + self._times(change), (self.coefficients + change)[members]
        absorbed, variances = covariance @ self.information[members], np.diag(covariance)
        novel = np.maximum(np.diag(self.information) - np.vecdot(absorbed.T, self.information[members].T), 1)
        # A member that leaves hands back the part of every other term that it had absorbed.
        novel = np.vstack([novel + absorbed**2 / variances[:, None], novel])
        slope = np.vstack([slope - absorbed * (values / variances)[:, None], slope])
        moves = np.zeros((len(members) + 1, len(self.prices) + 1))
        moves[:, :-1] = np.log(novel) - slope**2 / novel + self.prices
        moves[:-1] += (values**2 / variances + np.log(variances) - self.prices[members])[:, None]
        taken = self.groups == self.groups[members, None]
        moves[:, :-1][taken.any(axis=0) & ~np.vstack([taken, np.zeros(len(self.prices), bool)])] = np.inf
        moves[:, members], moves[-1, -1 if len(members) < self.most else slice(None)] = np.inf, np.inf
        return deviance, moves

    def mixed(self, members: Subset, family: Subset) -> float:
        """D with the whole `family` among the members at no price, under the narrower prior that suits it best."""
        among, found = np.isin(np.arange(len(self.prices)), list(family)), []
        for share in NARROWINGS:
            more = among * (share**-2 - 1)
            information, gradient = self.information + np.diag(more), self.gradient + more * self.coefficients
            misfit, prices = self.misfit + more @ self.coefficients**2, np.where(among, 2 * np.log(share), self.prices)
            narrow = replace(self, information=information, gradient=gradient, misfit=misfit, prices=prices)
            found.append(narrow.solved(sorted(members | family))[2])
        return min(found)

    def moved(self, members: list[int], move: int) -> list[int]:
        """After the move at this place among `moves`."""
        leaving, joining = divmod(move, len(self.prices) + 1)
        return sorted(members[:leaving] + members[leaving + 1 :] + [joining] * (joining < len(self.prices)))

    def solved(self, members: list[int]) -> tuple[Floats, Floats, float]:
        """δ, the covariance of the members, and D. Working in changes keeps the digits of a precise record."""
        change = -self.coefficients
        change[members] = 0
        block = self.information[np.ix_(members, members)]
        covariance = solve(block, np.eye(len(members)))
        change[members] = -covariance @ (self.gradient[members] + self._times(change)[members])
        occam = 2 * np.log(np.diag(factor(block))).sum() if members else 0.0
        misfit = self.misfit + change @ (2 * self.gradient + self._times(change))
        return change, covariance, float(misfit + occam + self.prices[members].sum())

    def _times(self, change: Floats) -> Floats:
        """(H + I) δ, where most of δ is zero."""
        return np.asarray(change[change != 0] @ self.information[change != 0])
