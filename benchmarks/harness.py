"""What every benchmark measures with, and the row it reports."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from time import perf_counter
from typing import Generic, TypeVar

T = TypeVar("T")


@dataclass(frozen=True)
class Row:
    """One job, timed for echolens and, where there is one, for a peer in the same run."""

    job: str
    seconds: float
    """Warm, unless `job` says that it is a whole process."""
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
        cells = [self.job, warm, cold, self.accuracy, self.peer, peer, self.peer_accuracy, ratio]
        return [cell.replace("|", r"\|") for cell in cells]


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


def collect(name: str, seed: int) -> list[Row]:
    """The rows of the benchmark `name`, printed as they come."""
    rows = []
    for row in import_module(f"benchmarks.{name}").rows(seed):
        print(" | ".join(row.cells()), flush=True)
        rows.append(row)
    return rows
