"""What every benchmark measures with, and the row it reports."""

from collections.abc import Callable
from dataclasses import dataclass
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
