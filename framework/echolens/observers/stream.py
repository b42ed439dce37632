"""An observer that runs a sample at a time."""

from abc import ABC, abstractmethod
from collections.abc import Mapping

from echolens.results import Verdict, worst


class Stream(ABC):
    """Carries its state from sample to sample, and gives the numbers of `Observer.apply`."""

    def __init__(self, verdict: Verdict, warnings: tuple[str, ...]) -> None:
        self._verdict, self._inherited = verdict, warnings
        self.faults: dict[str, str] = {}
        """A sentence for each kind of fault that the samples have shown."""

    @abstractmethod
    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """Each target, then each `<target>_sd`. Without `t`, the sample is one interval after the last."""

    @property
    @abstractmethod
    def outside(self) -> bool:
        """Whether the last sample was far outside the training range."""

    @property
    def warnings(self) -> tuple[str, ...]:
        """The observer's own, then the `faults`."""
        return (*self._inherited, *self.faults.values())

    @property
    def verdict(self) -> Verdict:
        return worst([self._verdict, "poor_fit" if self.faults else "ok"])

    def note(self, faults: Mapping[str, str]) -> None:
        for cause, text in faults.items():
            self.faults.setdefault(cause, text)
