"""Models that can be applied to new data. `SavedModel` alone serves one that is only kept."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import ArrayLike

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.estimates import Estimates, Prediction
from echolens.recording import Recording
from echolens.results import Result, Verdict, worst
from echolens.storage import SavedModel
from echolens.streaming import check_rate


class ModelStream(Protocol):
    """A model that runs a sample at a time."""

    @property
    def verdict(self) -> Verdict: ...

    @property
    def warnings(self) -> tuple[str, ...]: ...

    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """What the model gives at this sample. Without `t`, it comes one interval after the last."""


class CausalModel(Result, SavedModel):
    """Gives some signals from the past of others. `echolens apply` runs any such model."""

    table: ClassVar[str] = "estimates.csv"
    """The file that `echolens apply` writes."""
    simulates: ClassVar[bool] = False
    """Whether it never reads what it gives, so that a file which has those signals can score it."""

    dt: float
    """The interval at which it was fitted."""

    @property
    @abstractmethod
    def reads(self) -> Sequence[str]: ...

    @property
    @abstractmethod
    def gives(self) -> Sequence[str]: ...

    @property
    def answers(self) -> Sequence[str]:
        """What a stream returns for each sample: `gives`, and perhaps their deviations."""
        return self.gives

    def using(self, method: str) -> Self:
        """The same model, answering by another of its methods."""
        raise InputError(f"A model of the kind {self.kind!r} has one method only. Leave out --method.")

    def check_intervals(self, intervals: Floats) -> None:
        """Raise an `InputError` if it cannot work with samples so far apart."""
        check_rate(intervals, self.dt, even=False)

    @abstractmethod
    def apply(self, recording: Recording) -> Estimates: ...

    @abstractmethod
    def stream(self) -> ModelStream:
        """`apply`, a sample at a time."""


class ForecastingModel(SavedModel):
    """Continues any record of the signals that it `reads`. `echolens apply` runs it on a file."""

    table: ClassVar[str] = "forecast.csv"

    dt: float
    verdict: Verdict
    warnings: tuple[str, ...]

    @property
    @abstractmethod
    def reads(self) -> Sequence[str]: ...

    @abstractmethod
    def forecast(
        self, recording: Recording, horizon: float | None = None, inputs: Mapping[str, ArrayLike] | None = None
    ) -> Result: ...


class History(NamedTuple):
    """The record that a forecast continues. A loaded model may know only its first and last time."""

    t: Floats
    outputs: Mapping[str, Floats]
    last_inputs: Mapping[str, float]


class IdentifiedModel(CausalModel):
    """What an `Identifier` returns: a model that can simulate, stream, forecast and be saved."""

    table: ClassVar[str] = "simulated.csv"
    simulates: ClassVar[bool] = True

    inputs: tuple[str, ...]
    outputs: tuple[str, ...]

    @abstractmethod
    def simulate(self, recording: Recording) -> dict[str, Floats]:
        """Each output at the times of `recording`, from its inputs alone."""

    @abstractmethod
    def history(self) -> History: ...

    @abstractmethod
    def forecast(self, t: Floats, inputs: Mapping[str, Floats]) -> Prediction:
        """The outputs and their deviations at times after `history`, with the inputs at those times."""

    def predict(self, recording: Recording) -> Prediction:
        """What is scored on validation data. With deviations, a miss far beyond them lowers the verdict."""
        return Prediction(recording.t, self.simulate(recording), warnings=self.range_warnings(recording))

    def range_warnings(self, recording: Recording) -> tuple[str, ...]:
        """One for each input of `recording` that goes far outside the range that was fitted."""
        return ()

    def outside(self, recording: Recording) -> np.typing.NDArray[np.bool_]:
        """The samples at which an input does."""
        return np.zeros(len(recording), bool)

    @property
    def reads(self) -> Sequence[str]:
        return self.inputs

    @property
    def gives(self) -> Sequence[str]:
        return self.outputs

    def apply(self, recording: Recording) -> Estimates:
        self.check_intervals(np.diff(np.unique(recording.t)))
        warnings = self.range_warnings(recording)
        return Estimates(
            t=recording.t,
            states=self.simulate(recording),
            outside=self.outside(recording),
            verdict=worst([self.verdict, "poor_fit" if warnings else "ok"]),
            warnings=(*self.warnings, *warnings),
            time_unit=recording.time_unit,
        )
