"""Standard streams that may be closed, and that users' text cannot steer."""

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, TextIO

# C0 and C1 apart from tabs and line ends, and the marks that reorder a line.
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def printable(text: str) -> str:
    """With each control character written as its escape."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


class Plain:
    """A stream that writes `printable` text. A `dispensable` one goes on when nobody is reading."""

    def __init__(self, raw: TextIO, dispensable: bool = False) -> None:
        self.raw, self._ignored = raw, (OSError,) if dispensable else ()

    def write(self, text: str) -> int:
        with suppress(*self._ignored):
            self.raw.write(printable(text))
        return len(text)

    def flush(self) -> None:
        with suppress(*self._ignored):
            self.raw.flush()

    def __getattr__(self, name: str) -> Any:
        return getattr(self.raw, name)


def open_streams() -> None:
    """Put the null device behind any that is closed, or the next file to be opened would take its number."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            null = Path(os.devnull).open(mode)  # noqa: SIM115  # for the life of the process
            os.set_inheritable(null.fileno(), True)
            setattr(sys, name, null)
        if mode == "w" and isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # a name may be in any script, whatever the locale


@contextmanager
def plain_streams() -> Iterator[None]:
    """Make all that is printed `printable`. A reader who has left, as `head` does, does not change the exit code."""
    try:
        with redirect_stdout(Plain(sys.stdout)), redirect_stderr(Plain(sys.stderr, dispensable=True)):
            yield
    finally:
        for stream in sys.stdout, sys.stderr:
            try:
                stream.flush()
            except BrokenPipeError:
                os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # Python flushes once more as it ends
