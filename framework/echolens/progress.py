"""How long work reports its progress without knowing who listens."""

from collections.abc import Callable, Iterable, Iterator, Sized
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

listener: ContextVar[Callable[[str, int, int | None], None] | None] = ContextVar("listener", default=None)
"""Called with the task, the items done and their total. The command line draws a bar from it."""


def track(items: Iterable[T], task: str) -> Iterator[T]:
    """Yield `items`, reporting each as a step of `task`."""
    report = listener.get()
    total = len(items) if isinstance(items, Sized) else None
    for done, item in enumerate(items):
        if report:
            report(task, done, total)
        yield item
