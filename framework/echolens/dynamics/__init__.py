"""Equations as text, and their solution in time."""
