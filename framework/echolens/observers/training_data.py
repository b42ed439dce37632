"""Training data as a reservoir takes it: on ticks, scaled, and split into fitted and held-out parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.observers.network import Scaling
from echolens.observers.readout import Split
from echolens.observers.sampling import Sampling, table
from echolens.observers.ticks import Ticker
from echolens.recording import Recording

FEWEST_USABLE = 5  # the least that leaves one tick to hold out
LONGEST_WASHOUT = 256  # ticks left unfitted after a start, unless the user gives the washout
WASHOUT_SHARE = 0.1  # of a short run
HELD_OUT_BLOCKS = (4, 9)  # of ten; the last tests the drift that later data brings
EXCERPTS, EXCERPT_TICKS = 4, 2048  # what each trial of the tuning sees of a long record


class TickedRun(NamedTuple):
    """One record on the reservoir's ticks."""

    u: Floats
    targets: Floats
    age: Floats
    """The ticks since the start or the last gap."""

    @classmethod
    def of(cls, recording: Recording, targets: Floats, sampling: Sampling) -> "TickedRun":
        ticks = Ticker(sampling, recording.t[0]).push(recording.t, table(recording, sampling.names))
        grid = np.arange(len(ticks.u))
        on_grid = np.column_stack([np.interp(grid, ticks.position, target) for target in targets.T])
        following = np.searchsorted(ticks.position, grid)
        return cls(ticks.u, on_grid, (ticks.age - ticks.position)[following] + grid)

    @classmethod
    def chained(cls, runs: Sequence["TickedRun"]) -> "TickedRun":
        """One run in which each start is like a gap. That is quicker, since every run fills whole chunks."""
        return cls(*map(np.concatenate, zip(*runs, strict=True)))

    def ahead(self) -> "TickedRun":
        """With each target paired with the tick before it: u(n) = z(n − 1) in Doan et al."""
        return TickedRun(self.u[:-1], self.targets[1:], np.minimum(self.age[:-1], self.age[1:]))

    def excerpt(self, start: int, length: int) -> "TickedRun":
        u, targets, age = (column[start : start + length] for column in self)
        return TickedRun(u, targets, np.minimum(age, np.arange(len(age))))


def scalings(runs: Sequence[TickedRun], standardise: bool) -> tuple[Scaling, Scaling]:
    """For the inputs and for the targets."""
    u, targets = np.concatenate([run.u for run in runs]), np.concatenate([run.targets for run in runs])
    return Scaling.of(u) if standardise else Scaling.none(u.shape[1]), Scaling.of(targets)


def training_washout(runs: Sequence[TickedRun], washout: int | None) -> int:
    """The ticks to leave unfitted after each start."""
    usual = WASHOUT_SHARE * np.median([run.age.max() for run in runs])
    return max(1, min(int(usual), LONGEST_WASHOUT)) if washout is None else washout


def excerpts(runs: Sequence[TickedRun], washout: int) -> list[TickedRun]:
    """A bounded part of `runs`, spread over all of them."""
    length = max(EXCERPT_TICKS, 4 * washout)
    pieces = [
        run.excerpt(start, length)
        for run in runs
        for start in np.linspace(0, max(len(run.u) - length, 0), -(-len(run.u) // length), dtype=int)
    ]
    if sum(len(run.u) for run in runs) <= EXCERPTS * length and len(runs) <= EXCERPTS:
        return list(runs)
    pieces = [piece for piece in pieces if _usable(piece, washout).sum() >= FEWEST_USABLE] or pieces
    return [pieces[index] for index in np.unique(np.linspace(0, len(pieces) - 1, EXCERPTS, dtype=int))]


def split(runs: Sequence[TickedRun], inputs: Scaling, outputs: Scaling, washout: int) -> list[Split]:
    """`runs` scaled, with a fifth of their usable ticks held out in two blocks."""
    usable = [_usable(run, washout) for run in runs]
    total, before, made = sum(int(rows.sum()) for rows in usable), 0, []
    if total < FEWEST_USABLE:
        raise InputError(
            f"Only {total} samples have every target and come after a washout of {washout}, and a reservoir "
            f"needs {FEWEST_USABLE}. Give a longer record or a shorter `washout`."
        )
    for run, rows in zip(runs, usable, strict=True):
        held_out = rows & np.isin((10 * (before + np.cumsum(rows)) - 1) // total, HELD_OUT_BLOCKS)
        made.append(Split(inputs(run.u), outputs(run.targets), rows & ~held_out, held_out))
        before += int(rows.sum())
    return made


def _usable(run: TickedRun, washout: int) -> np.typing.NDArray[np.bool_]:
    return np.asarray((run.age >= washout) & np.isfinite(run.targets).all(axis=1))
