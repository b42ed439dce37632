"""The conditions that the solve runs under."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import numpy as np
from threadpoolctl import ThreadpoolController


@contextmanager
def numerics() -> Iterator[None]:
    """One BLAS thread, since its blocks are too small to share; and NaN in silence, since every trial is checked."""
    with _threads().limit(limits=1, user_api="blas"), np.errstate(all="ignore"):
        yield


@cache
def _threads() -> ThreadpoolController:
    return ThreadpoolController()
