"""The `data` and `validation` sections: recordings from files or a simulation, and their truth."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from echolens.arrays import Floats
from echolens.errors import InputError, under
from echolens.reading import DataOptions, Loaded, read_recording
from echolens.reading.selection import within
from echolens.recording import Recording

if TYPE_CHECKING:
    from echolens.interfaces.system import PhysicsResidual

_KEYS_OF_A_SIMULATION = {"simulate", "measured", "noise", "window"}


class Data(DataOptions):
    file: str | Annotated[list[str], Field(min_length=1)] | None = None
    """Relative to the experiment file. A list means several runs that share parameters."""
    simulate: dict[str, Any] | None = None
    """Make the recording from the system, in place of `file`. Every state then has a truth."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.file is None and self.simulate is None:
            raise InputError("Name a data `file`, or give `simulate` to make one from the system.")
        if self.simulate is None:
            return self
        for key in self.model_dump(exclude_defaults=True).keys() - _KEYS_OF_A_SIMULATION:
            raise InputError("This key is for a file, and cannot stand beside `simulate`. Remove one.", (key,))
        if isinstance(self.measured, dict) and any(name != self.measured[name] for name in self.measured):
            raise InputError("A simulation has no columns. List the names, as in [x, y].", ("measured",))
        return self

    @property
    def files(self) -> list[str]:
        return [self.file] if isinstance(self.file, str) else self.file or []

    @property
    def input_names(self) -> list[str]:
        simulated = (self.simulate or {}).get("inputs")
        return list(simulated if isinstance(simulated, dict) else self.inputs)

    @property
    def condition_names(self) -> list[str]:
        return []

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
        if "measured" in changes and isinstance(changes["measured"], list | dict):
            kept["noise"] = {name: sd for name, sd in self.noise.items() if name in changes["measured"]}
        if self.simulate and isinstance(changes.get("simulate"), dict):
            changes = {**changes, "simulate": self.simulate | changes["simulate"]}
        return Data.parse(kept | dict(changes))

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
            options.check(system, measured)
        return self.model_copy(update={"simulate": options.model_dump(), "measured": measured})

    def filled(self) -> dict[str, Any]:
        """The keys that apply to this source."""
        if self.simulate:
            return {"simulate": self.simulate} | self.model_dump(include=_KEYS_OF_A_SIMULATION)
        return {"file": self.file} | self.model_dump(exclude={"simulate"})


@dataclass(frozen=True)
class Records:
    """One or several runs. Steps are given `recordings` and nothing else."""

    runs: Sequence[Loaded]

    @classmethod
    def load(cls, data: Data, system: "PhysicsResidual | None", seed: int, locate: Callable[[str], Path]) -> Self:
        if system and data.simulate:
            return cls([_simulated(data, system, seed)])
        runs = [read_recording(locate(name), data) for name in data.files]
        if any(run.recording.measured.keys() != runs[0].recording.measured.keys() for run in runs):
            raise InputError("The files end in different columns. Name the signals in `measured`.", ("file",))
        return cls(runs)

    @property
    def recordings(self) -> list[Recording]:
        return [run.recording for run in self.runs]

    @property
    def truth(self) -> dict[str, Floats]:
        """The runs one after another."""
        return joined([run.truth for run in self.runs])

    @property
    def measured(self) -> dict[str, Floats]:
        return joined([run.recording.measured for run in self.runs])


def joined(runs: Sequence[Mapping[str, Floats]]) -> dict[str, Floats]:
    """Each signal, with the runs one after another."""
    return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}


def _simulated(data: Data, system: "PhysicsResidual", seed: int) -> Loaded:
    from echolens.dynamics.simulation import simulate

    with under("simulate"):
        simulation = simulate(system, measured=list(data.measured or ()), seed=seed, **(data.simulate or {}))
    whole = simulation.recording
    inside = within(whole.t, data.window)

    def cut(signals: Mapping[str, Floats]) -> dict[str, Floats]:
        return {name: signal[inside] for name, signal in signals.items()}

    recording = Recording(whole.t[inside], cut(whole.measured), cut(whole.inputs), data.noise)
    description = (
        f"Simulated {len(recording):,} samples, every {recording.dt:.6g}, with seed {seed}: "
        f"measured {', '.join(recording.measured)}."
    )
    return Loaded(recording, cut(simulation.truth), description, None)
