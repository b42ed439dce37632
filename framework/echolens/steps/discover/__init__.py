"""The terms that equations lack, or the whole equations, from a recording."""

from echolens.steps.discover.discovery import discover
from echolens.steps.discover.result import Discovery

__all__ = ["Discovery", "discover"]
