"""The `data` and `validation` sections: recordings from files or a simulation, and their truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from echolens.arrays import Floats
from echolens.errors import InputError, under
from echolens.options import Options
from echolens.reading import DataOptions, Loaded, read_table, select_runs
from echolens.reading.options import Deviations, by_name
from echolens.reading.selection import within
from echolens.recording import Recording

if TYPE_CHECKING:
    from echolens.interfaces.system import PhysicsResidual

_KEYS_OF_A_SIMULATION = {"simulate", "measured", "noise", "hold", "outliers", "conditions", "window"}


class RunFile(Options):
    file: str
    conditions: dict[str, str | float] = {}
    """Those of this file's runs. They take the place of any with the same names in `data.conditions`."""


class Data(DataOptions):
    file: str | Annotated[list[str | RunFile], Field(min_length=1)] | None = None
    """Relative to the experiment file. A list means several runs that share parameters."""
    simulate: dict[str, Any] | None = None
    """Make the recording from the system, in place of `file`. Every state then has a truth."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is None and self.simulate is None:
            raise InputError("Name a data `file`, or give `simulate` to make one from the system.")
        if self.simulate is None:
            names = self.condition_names
            for at, (file, conditions) in enumerate(self.entries):
                for name in (name for name in names if name not in conditions):
                    fix = f"Write it as {{file: {file}, conditions: {{{name}: VALUE}}}}."
                    raise InputError(f"{file} has no condition {name!r}, which other files have. {fix}", ("file", at))
            return self
        columns = [("noise", name) for name, noise in self.noise.items() if isinstance(noise, Deviations)]
        columns += [("conditions", name) for name, at in by_name(self.conditions).items() if isinstance(at, str)]
        for place in columns:
            raise InputError("A simulation has no columns. Give a number.", place)
        for key in self.model_dump(exclude_defaults=True).keys() - _KEYS_OF_A_SIMULATION:
            raise InputError("This key is for a file, and cannot stand beside `simulate`. Remove one.", (key,))
        if isinstance(self.measured, dict) and any(name != self.measured[name] for name in self.measured):
            raise InputError("A simulation has no columns. List the names, as in [x, y].", ("measured",))
        return self

    @property
    def entries(self) -> list[tuple[str, dict[str, str | float]]]:
        """Each file, with all of its conditions."""
        shared = by_name(self.conditions)
        given = [self.file] if isinstance(self.file, str) else self.file or []
        return [(item, shared) if isinstance(item, str) else (item.file, shared | item.conditions) for item in given]

    @property
    def files(self) -> list[str]:
        return [file for file, _ in self.entries]

    @property
    def input_names(self) -> list[str]:
        simulated = (self.simulate or {}).get("inputs")
        return list(simulated if isinstance(simulated, dict) else self.inputs)

    @property
    def condition_names(self) -> list[str]:
        simulated = (self.simulate or {}).get("conditions")
        sections = [
            self.conditions,
            simulated if isinstance(simulated, dict) else {},
            *(own for _, own in self.entries),
        ]
        return list(dict.fromkeys(name for section in sections for name in section))

    def overridden(self, changes: Mapping[str, Any]) -> "Data":
        """With the keys of a `validation` section in place of its own."""
        kept = self.model_dump(exclude_defaults=True)
        if changes.get("file") is not None:
            kept.pop("simulate", None)
        if changes.get("simulate") is not None:
            kept = {key: value for key, value in kept.items() if key in _KEYS_OF_A_SIMULATION}
        for clock, other in ("time", "dt"), ("dt", "time"):
            if clock in changes:
                kept.pop(other, None)
        for role in "measured", "inputs":
            if isinstance(names := changes.get(role), str | list | dict):
                others = (
                    self.input_names
                    if role == "measured"
                    else [*(self.measured or self.noise.keys() - set(self.inputs))]
                )
                signals = {*others, *([names] if isinstance(names, str) else names)}
                for key in "noise", "hold":
                    kept[key] = {name: setting for name, setting in kept.get(key, {}).items() if name in signals}
        if isinstance(changes.get("conditions"), dict):
            changes = {**changes, "conditions": by_name(self.conditions) | changes["conditions"]}
        if self.simulate and isinstance(changes.get("simulate"), dict):
            changes = {**changes, "simulate": self.simulate | changes["simulate"]}
        changed = Data.parse(kept | dict(changes))
        for name in (name for name in self.condition_names if name not in changed.condition_names):
            raise InputError(f"These runs need the condition {name!r} too. Add `conditions: {{{name}: VALUE}}`.")
        return changed

    def checked(self, system: "PhysicsResidual | None") -> Self:
        """With a simulation's defaults filled in, once the names are known to belong to `system`."""
        if self.simulate is None:
            return self
        from echolens.dynamics.simulation import SimulationOptions

        if system is None:
            raise InputError("A simulation needs equations. Add a `system` section.", ("simulate",))
        measured = list(self.measured or system.states)
        system.check_signals(measured, system.inputs)
        with under("simulate"):
            options = SimulationOptions.parse(self.simulate)
            if self.conditions:
                options = options.model_copy(update={"conditions": options.conditions | by_name(self.conditions)})
            stated = {name: kind for name, kind in self.noise.items() if isinstance(kind, str) and name in measured}
            options = options.model_copy(update={"distribution": stated | options.distribution})
            options.check(system, measured)
        return self.model_copy(update={"simulate": options.model_dump(), "measured": measured})

    def filled(self) -> dict[str, Any]:
        """The keys that apply to this source."""
        if self.simulate:
            return {"simulate": self.simulate} | self.model_dump(include=_KEYS_OF_A_SIMULATION)
        return {"file": None} | self.model_dump(exclude={"simulate"})


@dataclass(frozen=True)
class Records:
    """One or several runs. Steps are given `recordings` and nothing else."""

    runs: Sequence[Loaded]

    @classmethod
    def load(cls, data: Data, system: "PhysicsResidual | None", seed: int, locate: Callable[[str], Path]) -> Self:
        if system and data.simulate:
            return cls([_simulated(data, system, seed)])
        tables = {file: read_table(locate(file), data) for file in data.files}
        runs = select_runs([(tables[file], data.model_copy(update={"conditions": own})) for file, own in data.entries])
        if not (data.measured or data.long) and len({tuple(run.recording.measured) for run in runs}) > 1:
            raise InputError("The files end in different columns. Name the signals in `measured`.", ("file",))
        return cls(runs)

    @property
    def recordings(self) -> list[Recording]:
        return [run.recording for run in self.runs]

    @property
    def descriptions(self) -> list[str]:
        """One for each file."""
        return [run.description for run in self.runs if run.description]

    @property
    def truth(self) -> dict[str, Floats]:
        """The runs one after another."""
        return joined([run.truth for run in self.runs])

    @property
    def measured(self) -> dict[str, Floats]:
        return joined([run.recording.measured for run in self.runs])


def joined(runs: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Each signal, with the runs one after another, and NaN for a run that lacks it."""
    names = dict.fromkeys(name for run in runs for name in run)
    gaps = [np.full(max(map(len, run.values()), default=0), np.nan) for run in runs]
    return {name: np.concatenate([run.get(name, gap) for run, gap in zip(runs, gaps, strict=True)]) for name in names}


def _simulated(data: Data, system: "PhysicsResidual", seed: int) -> Loaded:
    from echolens.dynamics.simulation import simulate

    with under("simulate"):
        simulation = simulate(system, measured=list(data.measured or ()), seed=seed, **(data.simulate or {}))
    whole = simulation.recording
    inside = within(whole.t, data.window)
    recording = whole.take(inside).replace(
        noise={**whole.distributions, **data.noise},
        hold=data.hold,
        outliers=data.outliers,
        windowed=data.window is not None,
    )
    description = (
        f"Simulated {len(recording):,} samples, every {recording.dt:.6g}, with seed {seed}: "
        f"measured {', '.join(recording.measured)}."
    )
    return Loaded(recording, {name: signal[inside] for name, signal in simulation.truth.items()}, description, None)
