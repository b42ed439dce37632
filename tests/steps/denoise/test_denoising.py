import numpy as np
import pytest

import echolens
from echolens import Denoised, Denoiser, InputError, Recording

RECORDING = Recording(np.arange(20.0), {"y": np.arange(20) % 2})


class Mean(Denoiser):
    def denoise(self, recording):
        signals = {name: np.full_like(y, y.mean()) for name, y in recording.measured.items()}
        return Denoised(recording=recording, signals=signals, width=dict.fromkeys(signals, 20))


def test_a_denoiser_of_three_lines_gets_a_summary_and_a_table():
    result = echolens.denoise(RECORDING, Mean(Mean.Options()))
    assert result.summary() == {"width": {"y": 20.0}, "removed": {"y": 0.5}}
    assert result.to_frame().y.tolist() == [0.5] * 20


def test_a_misspelt_name_gets_the_nearest():
    with pytest.raises(InputError, match="Did you mean 'autocorr_gaussian'"):
        echolens.denoise(RECORDING, "autocor_gaussian")


def test_options_beside_an_instance_are_not_ignored():
    with pytest.raises(TypeError, match="instance"):
        echolens.denoise(RECORDING, Mean(Mean.Options()), width=3)
