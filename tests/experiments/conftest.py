import numpy as np
import pytest


@pytest.fixture
def ring_down(tmp_path):
    """Writes a decay at `hertz`, with its rate of change, and returns the file."""

    def write(name="ring.csv", hertz=2.0, samples=400):
        t, w = np.arange(samples) * 0.02, 2 * np.pi * hertz
        y = 2 * np.exp(-0.25 * t) * np.cos(w * t)
        v = -0.25 * y - 2 * w * np.exp(-0.25 * t) * np.sin(w * t)
        noisy = y + 0.02 * np.random.default_rng(0).standard_normal(samples)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        np.savetxt(path, np.column_stack([t, v, noisy]), delimiter=",", header="t,v,y", comments="")
        return path

    return write
