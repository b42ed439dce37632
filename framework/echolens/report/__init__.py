"""report.html, from the results' own charts."""

from echolens.report.page import ReportSection, render
from echolens.report.truth import Truth, with_truth

__all__ = ["ReportSection", "Truth", "render", "with_truth"]
