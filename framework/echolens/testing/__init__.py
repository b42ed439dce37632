"""Contract checks for plugins. Each takes a class or a registered name, with options, for any test runner.

A broken contract raises an `AssertionError` that says what the framework relies on.
"""

from echolens.testing.model import check_model
from echolens.testing.reader import check_reader
from echolens.testing.reservoir import check_reservoir
from echolens.testing.signals import check_denoiser, check_identifier
from echolens.testing.steps import check_step, check_trainer
from echolens.testing.system import check_system

__all__ = [
    "check_denoiser",
    "check_identifier",
    "check_model",
    "check_reader",
    "check_reservoir",
    "check_step",
    "check_system",
    "check_trainer",
]
