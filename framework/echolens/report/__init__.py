"""report.html, from the results' own charts."""

from echolens.report.page import Section, render
from echolens.report.truth import Truth, with_truth

__all__ = ["Section", "Truth", "render", "with_truth"]
