"""The samples that every step works on."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats


class Recording:
    """Signals on one strictly increasing time axis. NaN marks a missing sample."""

    def __init__(
        self,
        t: ArrayLike,
        measured: Mapping[str, ArrayLike],
        inputs: Mapping[str, ArrayLike] | None = None,
        noise: Mapping[str, float] | None = None,
        smoothed: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.t: Floats = np.asarray(t, float)
        self.measured: dict[str, Floats] = {k: np.asarray(v, float) for k, v in measured.items()}
        self.inputs: dict[str, Floats] = {k: np.asarray(v, float) for k, v in (inputs or {}).items()}
        self.noise: dict[str, float] = dict(noise or {})
        self.smoothed: dict[str, Floats] = {k: np.asarray(v, float) for k, v in (smoothed or {}).items()}

    def __len__(self) -> int:
        return len(self.t)

    @property
    def dt(self) -> float:
        """The usual interval between samples."""
        return float(np.median(np.diff(self.t)))

    @property
    def uniform(self) -> bool:
        """Whether the samples are evenly spaced."""
        return bool(np.allclose(np.diff(self.t), self.dt, rtol=1e-6, atol=0))

    def with_smoothed(self, smoothed: Mapping[str, ArrayLike]) -> "Recording":
        """The same samples, with a denoised copy beside them."""
        return Recording(self.t, self.measured, self.inputs, self.noise, smoothed)
