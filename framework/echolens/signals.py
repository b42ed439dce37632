"""What denoising and identification ask of a recording."""

import numpy as np

from echolens.errors import InputError
from echolens.recording import Recording

FEWEST_SAMPLES = 10  # one oscillation and an offset take five, and as many again judge the fit
ROUNDING = 1e-14  # a variation this far below a signal's size is floating-point error


def check_signals(recording: Recording, task: str) -> None:
    """Refuse signals that are empty, too short or constant."""
    for kind, signals in (("measured", recording.measured), ("inputs", recording.inputs)):
        for name, values in signals.items():
            present = values[~np.isnan(values)]
            if not len(present):
                fault = "is empty. Choose a column that holds numbers"
            elif len(present) < FEWEST_SAMPLES:
                fault = (
                    f"has too few samples to {task}: {len(present)}, where at least {FEWEST_SAMPLES} are "
                    "needed. Use a longer record or a wider window"
                )
            elif kind == "measured" and np.ptp(present) <= ROUNDING * abs(present[0]):
                fault = (
                    f"is constant at {present[0]:g}, so there is nothing to {task}. "
                    "Choose a column or a window in which it varies"
                )
            else:
                continue
            raise InputError(f"The signal {name!r} {fault}.")
