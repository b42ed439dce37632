"""Experiment files: reading them, running their steps, scoring and writing the results."""
