"""What every benchmark measures with, and the row it reports."""

from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from itertools import pairwise
from multiprocessing import get_context
from time import perf_counter
from typing import Any, ClassVar, Generic, TypeVar

T = TypeVar("T")

SIZES = (100, 1000, 10_000, 100_000, 1_000_000)


@dataclass(frozen=True)
class Row:
    """One job, timed for echolens and, where there is one, for a peer in the same run."""

    headings: ClassVar = ("Job", "Warm", "Cold", "Accuracy", "Peer", "Its time", "Its accuracy", "Ratio")

    job: str
    seconds: float
    cold: float | None = None
    """The first call, compilation included."""
    accuracy: str = ""
    peer: str = ""
    """Its name, and anything it was told that echolens was not."""
    peer_seconds: float | None = None
    peer_accuracy: str = ""

    def cells(self) -> list[str]:
        warm, cold, peer = (f"{time:.3g}" if time else "" for time in (self.seconds, self.cold, self.peer_seconds))
        ratio = f"{self.peer_seconds / self.seconds:.1f}" if self.peer_seconds else ""
        return [self.job, warm, cold, self.accuracy, self.peer, peer, self.peer_accuracy, ratio]


@dataclass(frozen=True)
class Growth:
    """One job at each of `SIZES`."""

    headings: ClassVar = ("Job", "Cold", *(f"{size:,}" for size in SIZES), "Growth", "Error at the largest")

    job: str
    cold: float
    seconds: list[float]
    accuracy: str

    def cells(self) -> list[str]:
        growth = max(later / earlier for earlier, later in pairwise(self.seconds))
        return [self.job, *(f"{time:.3g}" for time in (self.cold, *self.seconds)), f"{growth:.1f}", self.accuracy]


@dataclass(frozen=True)
class Timing(Generic[T]):
    value: T
    cold: float
    warm: float


def timed(work: Callable[[], T], repeats: int = 3) -> Timing[T]:
    """The first call's time, and the best of `repeats` more (the first again if there are none)."""
    seconds = []
    for _ in range(repeats + 1):
        start = perf_counter()
        value = work()
        seconds.append(perf_counter() - start)
    return Timing(value, seconds[0], min(seconds[1:] or seconds))


def in_new_process(work: Callable[..., T], *arguments: Any) -> T:
    """So that cold is cold."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def collect(name: str, seed: int) -> list[Row | Growth]:
    """The rows of the benchmark `name`, printed as they come."""
    rows = []
    for row in import_module(f"benchmarks.{name}").rows(seed):
        print(" | ".join(row.cells()), flush=True)
        rows.append(row)
    return rows
