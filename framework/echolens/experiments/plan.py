"""An experiment whose settings have all been checked, before any data is read or work is done."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from echolens.errors import InputError, under, unknown
from echolens.experiments.data import Data, Records
from echolens.experiments.document import Document
from echolens.experiments.schema import Experiment
from echolens.experiments.stage import PlannedStep

if TYPE_CHECKING:
    from echolens.interfaces.system import PhysicsResidual


@dataclass(frozen=True)
class Plan:
    document: Document
    seed: int
    system: "PhysicsResidual | None"
    data: Data
    validation: Data | None
    stages: list[PlannedStep]
    system_settings: dict[str, Any] | None

    @classmethod
    def of(cls, document: Document) -> Self:
        experiment = Experiment.parse(document.settings)
        with under("data"):
            data = Data.parse(_given(experiment.data))
        system, system_settings = None, None
        if experiment.system is not None:
            from echolens.experiments.systems import build_system

            with under("system"):
                system, system_settings = build_system(
                    experiment.system, data.input_names, document.locate, data.condition_names
                )
        with under("data"):
            data = data.checked(system)
        stages: list[PlannedStep] = []
        for name, entry in document.entries.items():
            with under("steps", name):
                stages.append(PlannedStep.of(name, entry, system, stages))
        validation = None
        if experiment.validation is not None:
            with under("validation"):
                if not any(stage.step.predicts for stage in stages):
                    raise InputError("No step gives a model to score. Add one, or remove this section.")
                validation = data.overridden(experiment.validation).checked(system)
                data = _held_apart(data, validation)
        if system and data.simulate and any("system" in stage.step.needs for stage in stages):
            with under("data", "simulate", "samples"):
                system.check_size(_simulated_samples(data, system), len(data.measured or ()))
        return cls(document, experiment.seed, system, data, validation, stages, system_settings)

    def load(self) -> tuple[Records, Records | None]:
        """The records to fit, and those to validate on."""
        with under("data"):
            fitted = self._records(self.data)
        if self.validation is None:
            return fitted, None
        with under("validation"):
            return fitted, self._records(self.validation)

    def following(self, end: float) -> Records:
        """The data without their window, and simulated up to `end`: a forecast's truth."""
        whole: dict[str, Any] = {"window": None}
        if options := self.data.simulate:
            whole["simulate"] = options | {"samples": max(options["samples"], round(end / options["dt"]) + 2)}
        return Records.load(self.data.model_copy(update=whole), self.system, self.seed, self.document.locate)

    def filled(self) -> dict[str, Any]:
        """The experiment with every default written out."""
        sections = {
            "seed": self.seed,
            "system": self.system_settings,
            "data": self.data.filled(),
            "validation": self.validation.filled() if self.validation else None,
            "steps": [stage.written() for stage in self.stages],
        }
        return {name: section for name, section in sections.items() if section is not None}

    def _records(self, data: Data) -> Records:
        # Another simulation gets other noise, or it would repeat the errors that were fitted.
        seed = self.seed + (data.simulate != self.data.simulate)
        records = Records.load(data, self.system, seed, self.document.locate)
        if self.system and any(stage.step.uses_system for stage in self.stages):
            for run in records.recordings:
                self.system.check_signals(list(run.measured), list(run.inputs))
            for name in data.truth:
                if name not in (valid := [*self.system.states, *self.system.sensors]):
                    raise InputError(unknown("state or sensor", name, valid), ("truth", name))
        return records


def _given(section: dict[str, Any]) -> dict[str, Any]:
    """Without the headings that have nothing under them."""
    return {key: value for key, value in section.items() if value is not None or key not in Data.model_fields}


def _held_apart(data: Data, validation: Data) -> Data:
    """`data`, clear of the samples in `validation`. Without a window of its own, it ends where they start."""
    same_file = set(data.files) & set(validation.files) and data.sheet == validation.sheet
    same_simulation = data.simulate and data.simulate == validation.simulate
    if not (same_file or same_simulation) or not _columns(data) & _columns(validation):
        return data
    (start, end), (held_start, held_end) = _span(data), _span(validation)
    if held_start >= end or held_end <= start:
        return data
    if data.window is None and held_start > 0 and data.files == validation.files:
        return data.model_copy(update={"window": [None, held_start]})
    raise InputError(
        "These samples are among those that are fitted, so they would flatter the model. "
        "Give `data` and `validation` windows that do not overlap, or different files or columns."
    )


def _simulated_samples(data: Data, system: "PhysicsResidual") -> int:
    """How many the window will keep."""
    (start, end), given, opening = _span(data), data.simulate or {}, system.options.start_time
    first = 0 if opening is None else opening / given["dt"] + given["discard"]
    return round(max(min(end / given["dt"] - first, given["samples"]) - max(start / given["dt"] - first, 0), 0.0))


def _columns(data: Data) -> set[str | int]:
    return set(data.measured.values() if isinstance(data.measured, dict) else data.measured or [""])


def _span(data: Data) -> tuple[float, float]:
    start, end = data.window or (None, None)
    return float("-inf") if start is None else start, float("inf") if end is None else end
