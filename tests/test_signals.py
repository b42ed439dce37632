import numpy as np
import pytest

import echolens
from echolens import InputError, Recording

T = np.arange(50.0)


@pytest.mark.parametrize("step", [echolens.denoise, echolens.identify])
@pytest.mark.parametrize(
    ("y", "cause"),
    [
        (np.full(50, 2.5), "'y' is constant at 2.5"),
        (np.where(T < 4, T, np.nan), "'y' has too few samples to .*: 4, where at least 10"),
        (np.full(50, np.nan), "'y' is empty"),
    ],
)
def test_a_signal_with_nothing_in_it_is_refused_by_name(step, y, cause):
    with pytest.raises(InputError, match=cause):
        step(Recording(T, {"x": np.sin(T), "y": y}))
