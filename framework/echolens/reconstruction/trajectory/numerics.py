"""The conditions that the solve runs under."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

from echolens.precision import float64

T = TypeVar("T")

THREADS = min(os.cpu_count() or 1, 8)  # the factorisation is serial, so more would gain little


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, since its blocks are too small to share; and NaN in silence, since every trial is checked."""
    with _libraries().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


def in_parallel(work: Callable[[T], None], chunks: Sequence[T], worthwhile: bool = True) -> None:
    """Share `chunks` among the cores. Each writes its own rows, so the result is the same for any number."""
    threads = min(THREADS, len(chunks)) if worthwhile else 1
    if threads < 2:
        for chunk in chunks:
            work(chunk)
        return

    @float64  # both settings belong to a thread
    @np.errstate(all="ignore")
    def share(first: int) -> None:
        for chunk in chunks[first::threads]:
            work(chunk)

    with ThreadPoolExecutor(threads) as pool:
        others = pool.map(share, range(1, threads))
        share(0)
        list(others)


@cache
def _libraries() -> ThreadpoolController:
    return ThreadpoolController()
