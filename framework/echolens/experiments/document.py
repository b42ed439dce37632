"""An experiment's settings as written, with the place that each came from."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from echolens import limits, registry
from echolens.errors import InputError, unknown
from echolens.experiments import step_list, yaml_text
from echolens.experiments.schema import Experiment
from echolens.experiments.shipped import shipped
from echolens.experiments.step_list import Entry
from echolens.experiments.yaml_text import Key
from echolens.options import plain
from echolens.reading.text import decode
from echolens.steps import usual


@dataclass(frozen=True)
class Document:
    settings: dict[str, Any]
    """As in the file, except that `steps` is a mapping from each step's id."""
    name: str = "experiment"
    path: Path | None = None
    folder: Path = Path()
    """What the names of files are relative to."""
    places: Mapping[Key, str] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    """The name of each step that was given another id."""

    @classmethod
    def load(cls, experiment: str | PathLike[str] | Mapping[str, Any]) -> Self:
        """From a file, the name of a shipped experiment, or a mapping."""
        if isinstance(experiment, Mapping):
            return cls(plain(experiment))._with_steps_by_id()
        path = Path(experiment).expanduser()
        folder, origin = path.parent, str(experiment)
        if not os.path.exists(path) or path.is_dir():  # noqa: PTH110  # False for an impossible name
            if origin not in shipped():
                choices = unknown("shipped experiment", path.stem, shipped())
                raise InputError(f"There is no file {origin}. Check the path, or give a name. {choices}")
            path = shipped()[origin]
        settings, lines = yaml_text.parse(_text(path), origin)
        if not isinstance(settings, dict):
            fault = "is empty" if settings is None else "is no experiment, which has keys such as `data:`"
            raise InputError(f"{origin} {fault}. `echolens new experiment DATA_FILE` writes one to start from.")
        places = {key: f"{origin}, line {line}" for key, line in lines.items()} | {(): origin}
        return cls(settings, path.stem, path, folder, places)._with_steps_by_id()

    def assign(self, dotted: str, value: Any, place: str) -> Self:
        """With one setting changed. A step is addressed by its id, as in `ID.reservoir.units`."""
        key = self._key(dotted)
        places = {old: text for old, text in self.places.items() if old[: len(key)] != key}
        places = {key[:length]: place for length in range(1, len(key) + 1)} | places
        with replace(self, places={(): place}).locating():
            if key[0] == "steps" and len(key) > 1 and key[1] not in self.settings["steps"]:
                missing = unknown("step", key[1], self.settings["steps"])
                raise InputError(f"{missing} Only a step listed under `steps` can be changed.")
            settings = _assigned(self.settings, key, plain(value))
        return replace(self, settings=settings, places=places)._with_steps_by_id()

    def override(self, changes: Mapping[str, Any]) -> Self:
        """With the user's `changes`. A swept key that is given a value is no longer swept."""
        for dotted, value in changes.items():
            if isinstance(sweep := self.settings.get("sweep"), dict):
                kept = {axis: values for axis, values in sweep.items() if self._key(axis) != self._key(dotted)}
                self = replace(self, settings=self.settings | {"sweep": kept})
            self = self.assign(dotted, value, f"--set {dotted}")
        return self

    def place(self, key: Key) -> str:
        """Where `key`, or the closest key above it, was written."""
        above = (key[:length] for length in range(len(key), -1, -1))
        return next((self.places[parent] for parent in above if parent in self.places), "")

    @contextmanager
    def locating(self) -> Iterator[None]:
        """Start the message of bad input with its file and line."""
        try:
            yield
        except InputError as error:
            place = self.place(error.key)
            raise InputError(f"{place}: {error}" if place else str(error), error.key) from error.__cause__

    def locate(self, name: str) -> Path:
        """The file that the experiment calls `name`."""
        if any(character < " " for character in name):
            fix = "Between double quotes a backslash starts an escape, so write the path with /."
            raise InputError(f"No file can be called {name!r}. {fix}")
        return self.folder / Path(name.replace("\\", "/")).expanduser()

    @property
    def entries(self) -> dict[str, Entry]:
        """The steps by id."""
        return {name: Entry(self.renamed.get(name, name), options) for name, options in self.settings["steps"].items()}

    def written(self) -> dict[str, Any]:
        """The settings as a file has them, with `steps` as a list."""
        return self.settings | {"steps": [step_list.written(*pair) for pair in self.entries.items()]}

    def _key(self, dotted: str) -> tuple[str, ...]:
        """The path into `settings` that a dotted key stands for."""
        first, *rest = dotted.split(".")
        if first == "sweep" and rest:
            return first, ".".join(rest)
        is_step = first in self.renamed or first in registry.names("step")
        return ("steps", first, *rest) if is_step else (first, *rest)

    def _with_steps_by_id(self) -> Self:
        # A heading whose entries are all commented out has no value.
        settings = {key: value for key, value in self.settings.items() if value is not None}
        swept = settings["sweep"] if isinstance(settings.get("sweep"), dict) else {}
        has_system = any(str(key).partition(".")[0] == "system" for key in [*settings, *swept])
        steps, installed = settings.get("steps", [usual(has_system)]), registry.names("step")
        places, renamed = dict(self.places), self.renamed
        with self.locating():
            for key in settings:
                if key not in Experiment.model_fields and key in installed:
                    raise InputError(f"{key!r} is a step. Write it under `steps:` as `- {key}: ...`.", (key,))
                if key not in Experiment.model_fields:
                    raise InputError(unknown("key", key, [*Experiment.model_fields, *installed, *renamed]), (key,))
            if not isinstance(steps, dict):
                entries = step_list.by_id(steps if isinstance(steps, list) else [steps], Experiment.model_fields)
                steps = {name: entry.options for name, entry in entries.items()}
                renamed = {name: entry.step for name, entry in entries.items() if name != entry.step}
                for old, place in self.places.items():
                    if len(old) > 1 and old[0] == "steps" and isinstance(old[1], int):
                        places["steps", list(steps)[old[1]], *old[3:]] = place
        return replace(self, settings=settings | {"steps": steps}, places=places, renamed=renamed)


def _text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.EXPERIMENT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(content) > limits.EXPERIMENT_BYTES:
        limit = f"{limits.EXPERIMENT_BYTES // 1024} KiB, the limit for an experiment"
        raise InputError(f"{path} is over {limit}. Keep samples in a file of their own, named by `data.file`.")
    try:
        return decode(content, path.name)
    except InputError:
        raise InputError(f"{path} is not text. Give an experiment file, saved as UTF-8.") from None


def _assigned(settings: Any, key: tuple[str, ...], value: Any) -> Any:
    """A copy of `settings` with `value` at `key`."""
    if not key:
        return value
    if len(key) > limits.YAML_DEPTH:
        raise InputError(f"The key is nested over {limits.YAML_DEPTH} deep. Check its spelling.")
    if isinstance(settings, list):
        raise InputError(f"{key[0]!r} lies inside a list. Give the whole list a value instead.")
    if not isinstance(settings, dict):
        settings = {"name": settings} if isinstance(settings, str) else {}
    return settings | {key[0]: _assigned(settings.get(key[0]), key[1:], value)}
