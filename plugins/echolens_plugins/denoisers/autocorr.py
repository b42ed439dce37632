"""What the autocorrelation denoisers share: each signal in turn, and the word on how it went."""

from abc import abstractmethod

import numpy as np

from echolens import Denoised, Denoiser, Floats, Recording
from echolens_plugins.denoisers.criterion import ChosenWidth, Smoother, choose_width
from echolens_plugins.denoisers.floor import NoiseFloor
from echolens_plugins.denoisers.resampling import Resampling


class AutocorrDenoiser(Denoiser):
    @abstractmethod
    def smoother(self, y: Floats, floor: NoiseFloor) -> Smoother:
        """The filter whose width is to be chosen."""

    def denoise(self, recording: Recording) -> Denoised:
        signals, choices = {}, {}
        for name, samples in recording.measured.items():
            if recording.uniform and not np.isnan(samples).any():
                signals[name], choices[name] = self._even(samples)
            else:
                signals[name], choices[name] = self._uneven(samples, recording)
        return Denoised(
            recording=recording,
            signals=signals,
            width={name: choice.width for name, choice in choices.items()},
            curves={name: choice.curve for name, choice in choices.items()},
            warnings=tuple(_warning(name, choice) for name, choice in choices.items() if choice.objection),
        )

    def _even(self, y: Floats, trust_floor: bool = True) -> tuple[Floats, ChosenWidth]:
        scale = y.std()
        standard = (y - y.mean()) / (scale or 1)
        smoother = self.smoother(standard, NoiseFloor.under(standard) if trust_floor else NoiseFloor(0.0))
        choice = choose_width(smoother)
        return y - scale * smoother.residual(choice.width) if choice.width else y.copy(), choice

    def _uneven(self, samples: Floats, recording: Recording) -> tuple[Floats, ChosenWidth]:
        present = ~np.isnan(samples)
        grid = Resampling(recording.t[present], samples[present])
        smooth, (width, curve, objection) = self._even(grid.even, trust_floor=grid.is_faithful())
        signal, rows = samples.copy(), grid.step / recording.dt
        signal[present] = grid.at_samples(smooth, width)
        return signal, ChosenWidth(width * rows, curve._replace(widths=curve.widths * rows), objection)


def _warning(name: str, choice: ChosenWidth) -> str:
    outcome = f"smoothed only as far as is safe, to a width of {choice.width:.3g}"
    return (
        f"The autocorrelation rule does not suit {name}, because {choice.objection}. "
        f"It was {outcome if choice.width else 'left as it is, since no width is sure to help'}."
    )
