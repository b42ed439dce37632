import numpy as np
from numpy.testing import assert_allclose

from echolens.charts import Trace
from echolens.steps.identify.charts import spectra


def test_the_spectrum_of_a_sine_peaks_at_its_frequency_and_amplitude():
    t = np.arange(1000) / 100
    y = 3 * np.sin(2 * np.pi * 7 * t)
    [measured, _] = spectra([Trace("y", t, y, "", measured=y)]).charts[0].series
    assert_allclose([measured.x[measured.y.argmax()], measured.y.max()], [7, 3])
