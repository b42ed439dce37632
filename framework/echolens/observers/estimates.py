"""What an observer makes of a record."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.observers.sampling import Sampling
from echolens.results import Result, Verdict


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Estimates(Result, Mapping[str, Floats]):
    """Each target by name, at every sample. NaN marks the washout after the start and after a gap."""

    t: Floats
    states: dict[str, Floats]
    outside: NDArray[np.bool_]
    """The samples at which some signal is far outside its training range."""
    verdict: Verdict
    warnings: tuple[str, ...]

    def __getitem__(self, name: str) -> Floats:
        return self.states[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.states)

    def __len__(self) -> int:
        return len(self.states)

    def summary(self) -> dict[str, Any]:
        washout = np.isnan(next(iter(self.states.values())))
        return {"rows": len(self.t), "washout_rows": int(washout.sum()), "rows_out_of_range": int(self.outside.sum())}

    def headlines(self) -> dict[str, str]:
        counts = {key.replace("_", " "): str(count) for key, count in self.summary().items()}
        return {"estimates": ", ".join(self.states), **counts}

    def columns(self) -> dict[str, Any]:
        return {"t": self.t, **self.states}


def input_warnings(
    sampling: Sampling, t: Floats, outside: NDArray[np.bool_], off_grid: NDArray[np.bool_]
) -> dict[str, str]:
    """A sentence for each way in which samples differ from the training data, keyed by its cause."""
    warnings = {
        f"range of {name}": f"{name} is far outside the model's training range, first at "
        f"t = {t[outside[:, column].argmax()]:.10g}, so estimates from there on may be wrong. "
        "Check its unit and offset, or train on data that covers it."
        for column, name in enumerate(sampling.names)
        if outside[:, column].any()
    }
    if off_grid.any():
        warnings["grid"] = (
            f"The samples leave the model's grid of {sampling.dt:.6g}, first at "
            f"t = {t[off_grid.argmax()]:.10g}, so estimates from there on may be wrong. "
            "Resample them, or train on a record as uneven."
        )
    return warnings
