"""Compiled code that is kept between runs of the command. JAX reads these variables when it is imported."""

import os
import re
import time
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

CACHE_BYTES = 256 * 1024**2  # some hundreds of systems; past it, the oldest entries go

_TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '([^']*)'")


def cache_compilations() -> None:
    """For this process, and the local workers that it starts."""
    with suppress(OSError):
        _folder().mkdir(mode=0o700, parents=True, exist_ok=True)
        entries = sorted((entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in os.scandir(_folder()))
        excess = sum(size for _, size, _ in entries) - CACHE_BYTES
        for _, size, path in entries:
            if excess > 0 or size == 0:
                Path(path).unlink()
                excess -= size
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(_folder()))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    replace_damaged_entries()


def replace_damaged_entries() -> None:
    """JAX warns of an entry that it cannot read and compiles afresh, but writes only where there is no file.

    The warning names the function and not the file, so all the older entries of that function go.
    """
    show, started = warnings.showwarning, time.time()

    def remove_or_show(message: Warning | str, *where: Any, **more: Any) -> None:
        if not (trouble := _TROUBLE.match(str(message))):
            show(message, *where, **more)
        elif trouble[1] == "reading":
            for entry in Path(os.environ.get("JAX_COMPILATION_CACHE_DIR", _folder())).glob(f"{trouble[2]}-*-cache"):
                with suppress(OSError):
                    if entry.stat().st_mtime < started:
                        entry.unlink()

    warnings.filterwarnings("always", _TROUBLE.pattern)
    warnings.showwarning = remove_or_show


def _folder() -> Path:
    return user_cache_path("echolens") / "jax"
