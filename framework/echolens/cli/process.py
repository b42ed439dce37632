"""What the command line sets for its whole process, and a library must not."""

import atexit
import gc

from echolens.cli.interrupts import stop_on_signals
from echolens.cli.streams import open_streams

OBJECTS_BETWEEN_COLLECTIONS = 50_000


def prepare_process() -> None:
    # Importing JAX makes many objects and no garbage. Searching them, then and at exit, costs half a second.
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)
    open_streams()
    stop_on_signals()
