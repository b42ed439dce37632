"""Showing results. Each is described once as charts: the page draws them as SVG, `plot` with matplotlib."""

from echolens.report.figure import plot
from echolens.report.page import render

__all__ = ["plot", "render"]
