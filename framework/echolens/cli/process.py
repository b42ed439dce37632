"""What the command line sets for its whole process, and a library must not."""

import atexit
import gc
import io
import os
import sys
import warnings
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from echolens.cli.interrupts import stop_on_signals

OBJECTS_BETWEEN_COLLECTIONS = 50_000
CACHE_BYTES = 256 * 1024**2  # some hundreds of systems; past it, the oldest entries go


def prepare_process() -> None:
    # Importing JAX makes many objects and no garbage. Searching them, then and at exit, costs half a second.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name may be in any script, whatever the locale
    stop_on_signals()


def cache_compilations() -> None:
    """Keep compiled code between runs. JAX reads these variables when imported, here and in local workers."""
    folder = user_cache_path("echolens") / "jax"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        entries = sorted((entry.stat().st_mtime, entry.stat().st_size, entry.path) for entry in os.scandir(folder))
        excess = sum(size for _, size, _ in entries) - CACHE_BYTES
        for _, size, path in entries:
            if excess > 0 or size == 0:
                Path(path).unlink()
                excess -= size
        os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(folder))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_ENTRY_SIZE_BYTES", "-1")
    # JAX compiles afresh when it cannot use the cache.
    warnings.filterwarnings("ignore", "Error (reading|writing) persistent compilation cache")
