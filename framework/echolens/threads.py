"""Using the cores. Results are the same for any number of them."""

import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from threading import Lock
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

THREADS = min(os.cpu_count() or 1, 8)  # each job has serial parts, so more would gain little

_sharing = ContextVar("sharing", default=False)  # work that has a thread of its own is not divided again
_lock = Lock()
_limits: list[Any] = []  # an entry for each call under way: the limit is the whole process's, so the last lifts it


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """For many small products. BLAS's idle threads spin, and take the cores from NumPy's other loops and JAX."""
    with _lock:
        _limits.append(_limits[0] if _limits else _libraries().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _lock:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def in_parallel(work: Callable[[T], R], items: Sequence[T], worthwhile: bool = True) -> list[R]:
    """The result of `work` on each item, on several threads where that is `worthwhile`."""
    threads = min(THREADS, len(items)) if worthwhile and not _sharing.get() else 1
    if threads < 2:
        return list(map(work, items))

    def alone(item: T) -> R:
        _sharing.set(True)
        return work(item)

    with ThreadPoolExecutor(threads) as pool:
        tasks = [pool.submit(copy_context().run, alone, item) for item in items]  # NumPy's settings are a context's
        try:
            return [task.result() for task in tasks]
        finally:
            pool.shutdown(cancel_futures=True)  # after Ctrl-C, the rest need not run


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # it has a BLAS of its own, and only loaded libraries are found

    return ThreadpoolController()
