"""What is kept for new data: a filter on the equations, a reservoir, or both and the choice between them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.charts import BLUE, GREEN, GREY, Axis, Chart, Panel, Series, marks
from echolens.errors import MOST_NAMES_LISTED, InputError, unknown
from echolens.estimates import Estimates, with_deviations
from echolens.interfaces.model import CausalModel
from echolens.observers.kalman.filter import FilterStream, KalmanFilter
from echolens.observers.stream import Stream
from echolens.observers.training_set import TrainingSet
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.results import Verdict, worst
from echolens.storage import under

if TYPE_CHECKING:
    from echolens.observers.reservoir import ReservoirObserver

Estimator: TypeAlias = Literal["filter", "reservoir"]

MISLEADING_ERROR = 0.5  # on held-out samples, in standard deviations of the target
MOST_TARGETS_SHOWN = 8
MOST_TARGETS_DRAWN = 30


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Observer(CausalModel):
    """Gives its targets at each sample of a new record, from the samples up to that one."""

    kind: ClassVar[str] = "observer"
    preference: ClassVar[int] = 1
    table: ClassVar[str] = "observer.csv"

    reservoir: "ReservoirObserver | None" = None
    filter: KalmanFilter | None = None
    training_set: TrainingSet | None = None
    """In place of a reservoir that nobody has asked for yet."""
    method: Estimator = "reservoir"
    """The one that answers."""
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()

    @property
    def parts(self) -> "dict[str, KalmanFilter | ReservoirObserver]":
        return {name: part for name in ("filter", "reservoir") if (part := getattr(self, name))}

    def using(self, method: str) -> Self:
        """The same observer, answering by its `filter` or by its `reservoir`."""
        if method == "reservoir" and self.training_set:
            return replace(self, reservoir=self.training_set.reservoir, training_set=None).using(method)
        if method not in (offered := [*self.parts, *["reservoir"] * bool(self.training_set)]):
            raise InputError(unknown("method of this observer", method, offered), ("method",))
        before, chosen = self._shortcomings(), replace(self, method=method)  # type: ignore[arg-type]
        others = tuple(warning for warning in self.warnings if warning not in before)
        verdict = "ok" if before and not others else self.verdict
        return replace(chosen, verdict=verdict, warnings=others).judged()

    def judged(self) -> Self:
        """With a warning for each shortcoming of the part that answers."""
        found = self._shortcomings()
        return replace(
            self, verdict=worst([self.verdict, "poor_fit" if found else "ok"]), warnings=self.warnings + found
        )

    def _shortcomings(self) -> tuple[str, ...]:
        missed = [f"{name} by {error:.0%}" for name, error in self.held_out.items() if error > MISLEADING_ERROR]
        found = [
            f"The observer misses {', '.join(missed[:MOST_NAMES_LISTED])} of its standard deviation on held-out "
            "samples. It needs a longer record, or signals that say more about it."
        ] * bool(missed)
        if self.reservoir and self.method == "reservoir" and not self.reservoir.forgets:
            found.append(
                f"The observer still depends on its start after {self.washout} samples. "
                "Train on a longer record, or give the reservoir a shorter memory."
            )
        return tuple(found)

    @property
    def held_out(self) -> dict[str, float]:
        """Each target's RMS error on samples that were not fitted, over its standard deviation."""
        return self.parts[self.method].held_out

    @property
    def washout(self) -> int:
        """The samples without an estimate after a start or a gap."""
        return self.reservoir.washout if self.reservoir and self.method == "reservoir" else 0

    @property
    def recipe(self) -> Recipe | None:
        """The reservoir's plugin, with every option as given or tuned."""
        reservoir = self.training_set.reservoir if self.training_set else self.reservoir
        return reservoir.recipe if reservoir else None

    @property
    def reads(self) -> Sequence[str]:
        return self.parts[self.method].reads

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(self.parts[self.method].targets)

    @property
    def gives(self) -> Sequence[str]:
        return self.targets

    @property
    def answers(self) -> Sequence[str]:
        stated = self.method == "filter" or (self.reservoir and self.reservoir.sd)
        return with_deviations(self.gives) if stated else self.gives

    @property
    def dt(self) -> float:  # type: ignore[override]  # a frozen model's attributes are never set
        return self.parts[self.method].dt

    def check_intervals(self, intervals: Floats) -> None:
        try:
            self.parts[self.method].check_intervals(intervals)
        except InputError as error:
            if not self.filter or self.method == "filter":
                raise
            raise InputError(f"{error} Or use the method `filter`, which takes any interval.") from None

    def apply(self, recording: Recording) -> Estimates:
        """Whichever part answers, a filter watches whether the samples obey the equations."""
        self.check_intervals(np.diff(np.unique(recording.t)))
        found = self.parts[self.method].apply(recording)
        watched = self.filter.apply(recording).warnings if self.filter and self.method == "reservoir" else ()
        return replace(
            found,
            method=self.method,
            verdict=worst([self.verdict, found.verdict, "poor_fit" if watched else "ok"]),
            warnings=tuple(dict.fromkeys([*self.warnings, *found.warnings, *watched])),
        )

    def stream(self) -> Stream:
        """The step-by-step form: `stream.step({"x": 1.2, "y": 0.4}, t)` for each sample as it comes."""
        filtering = FilterStream(self.filter, self.verdict, self.warnings) if self.filter else None
        if self.reservoir and self.method == "reservoir":
            return self.reservoir.stream(self.verdict, self.warnings, filtering)
        assert filtering
        return filtering

    def calibrated(self, recording: Recording, targets: Sequence[Floats]) -> Self:
        """With the envelope of the reservoir's estimates on a training record, and of every run's targets."""
        return replace(self, reservoir=self.reservoir and self.reservoir.calibrated(recording, targets))

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        own, arrays = self.reservoir.saved() if self.reservoir else ({}, {})
        header = own | {"method": self.method, "verdict": self.verdict, "warnings": self.warnings}
        for key, part in ("filter", self.filter), ("training_set", self.training_set):
            arrays |= {f"{key}.{name}": array for name, array in part.to_arrays().items()} if part else {}
        return {"header": np.array(json.dumps(header)), **arrays}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        header, reservoir, kalman = json.loads(arrays["header"].item()), None, None
        if "recipe" in header:
            from echolens.observers.reservoir import ReservoirObserver  # Equinox loads only for a reservoir

            reservoir = ReservoirObserver.restored(header, arrays)
        method, warnings = header.get("method", "reservoir"), tuple(header["warnings"])  # 0.1 has no method
        if own := under("filter", arrays):
            try:
                kalman = KalmanFilter.from_arrays(own)
            except InputError as error:
                if not reservoir:
                    raise
                warnings += (f"{error} Until then the reservoir answers alone.",)
        observer = cls(reservoir=reservoir, filter=kalman, method=method, verdict=header["verdict"], warnings=warnings)
        if kalman and (kept := under("training_set", arrays)):
            observer = replace(observer, training_set=TrainingSet.from_arrays(kept, kalman.model))
        if own and not kalman and method == "filter":
            return replace(observer, method="reservoir").judged()
        if method not in observer.parts:
            raise ValueError("the part that answers is missing")
        return observer

    def summary(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "reservoir": self.reservoir and self.reservoir.recipe.written(),
            "washout": self.washout,
            "held_out_nrmse": self.held_out,
            "held_out_nrmse_by_method": {name: part.held_out for name, part in self.parts.items()},
        }

    def headlines(self) -> dict[str, str]:
        errors, reservoir = list(self.held_out.items())[:MOST_TARGETS_SHOWN], self.reservoir
        size = {"reservoir": f"{reservoir.recipe.name}, {len(reservoir.network.readout)} features"} if reservoir else {}
        return {
            "method": self.method,
            **size,
            "reads": f"{', '.join(self.reads)} every {self.dt:.6g}",
            "washout": f"{self.washout} samples",
            **{f"held-out nrmse of {name}": f"{error:.2g}" for name, error in errors},
        }

    def columns(self) -> dict[str, Any]:
        return {"target": list(self.held_out), "held_out_nrmse": list(self.held_out.values())}

    def charts(self) -> Iterator[Panel]:
        shown, colours = list(self.held_out)[:MOST_TARGETS_DRAWN][::-1], {"filter": BLUE, "reservoir": GREEN}
        series = [
            marks(method, colours[method], [100 * part.held_out[name] for name in shown], range(len(shown)))
            for method, part in self.parts.items()
        ]
        series.append(Series("line", "", GREY, np.zeros(2), np.array([-1, len(shown)])))
        chart = Chart("Held-out error", Axis("percent of the standard deviation"), Axis(names=shown), series)
        caption = f"The error on held-out samples, against the solved states. New data go to the {self.method}."
        yield Panel("Observer", caption, [chart] if shown else [])
