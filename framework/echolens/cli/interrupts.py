"""Ctrl-C and SIGTERM end the command by an exception, so that half-written files are removed."""

import signal
import sys
from itertools import count
from threading import Timer
from traceback import walk_stack
from types import FrameType

SIGNALLED = 128  # a shell's exit code for a signal is this plus its number
RETRY_SECONDS = 0.05
MOST_RETRIES = 60  # an import that takes longer may never end

_retries = count()


class Stopped(SystemExit):
    def __init__(self, number: int) -> None:
        super().__init__(SIGNALLED + number)
        self.number = number


def stop_on_signals() -> None:
    for name in "SIGINT", "SIGTERM", "SIGHUP":
        if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _stop)
    sys.unraisablehook = _unraisable


def _stop(number: int, frame: FrameType | None) -> None:
    # An exception inside the import of an extension module can crash the interpreter.
    importing = any(caller.f_code.co_filename.startswith("<frozen importlib") for caller, _ in walk_stack(frame))
    if not importing or next(_retries) > MOST_RETRIES:
        raise Stopped(number)
    _again(number)


def _unraisable(report: "sys.UnraisableHookArgs") -> None:
    """Python drops an exception raised in a callback, such as the one JAX gives the garbage collector."""
    if isinstance(report.exc_value, Stopped):
        _again(report.exc_value.number)
    else:
        sys.__unraisablehook__(report)


def _again(number: int) -> None:
    Timer(RETRY_SECONDS, signal.raise_signal, [number]).start()
