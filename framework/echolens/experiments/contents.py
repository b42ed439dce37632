"""The files of an output folder."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from echolens import storage
from echolens.experiments import yaml_text
from echolens.experiments.files import renamed
from echolens.experiments.folder import RESULT, Folder
from echolens.experiments.tables import write_table
from echolens.options import plain
from echolens.results import Columns, Renamed


@dataclass(frozen=True)
class Contents:
    tables: Mapping[str, Columns] = field(default_factory=dict)
    """By the name of their file."""
    models: Mapping[str, storage.SavedModel] = field(default_factory=dict)
    experiment: Mapping[str, Any] = field(default_factory=dict)
    """With every default filled in."""
    variants: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Other experiments that the steps propose, by the name of their file."""

    def with_paths(self, locate: Callable[[str], str]) -> Self:
        """With the experiments' files renamed, so that they run from the output folder."""
        variants = {file: renamed(plain(settings), locate) for file, settings in self.variants.items()}
        return replace(self, experiment=renamed(dict(self.experiment), locate), variants=variants)

    def renamed_columns(self) -> list[str]:
        """A sentence for each column whose name was taken."""
        return [
            f"Two columns of {file} would be called {name.taken!r}, so the second is {str(name)!r}."
            for file, table in self.tables.items()
            for name in table
            if isinstance(name, Renamed)
        ]

    def write(self, folder: Folder, summary: Mapping[str, Any], report: str) -> None:
        with folder.writing() as new:
            for name, table in self.tables.items():
                write_table(new / name, table)
            if self.models:
                (new / "model.npz").write_bytes(storage.archived(self.models, self._columns_read()))
            for name, settings in {"experiment.yaml": self.experiment, **self.variants}.items():
                if settings:
                    _write_text(new / name, yaml_text.dump(settings))
            _write_text(new / "report.html", report)
            listed = {**summary, "files": sorted([RESULT, *(file.name for file in new.iterdir())])}
            _write_text(new / RESULT, json.dumps(listed, indent=2, allow_nan=False) + "\n")

    def _columns_read(self) -> dict[str, Any] | None:
        """How the data file was read, so that `apply` reads the next one alike."""
        data = self.experiment["data"]
        optional = (key for key in ("run", "long", "conditions", "noise") if data.get(key))
        keys = ("time", "dt", "time_unit", "measured", "inputs", *optional)
        return {key: data[key] for key in keys} if "file" in data else None


def _write_text(path: Path, text: str) -> None:
    path.write_text(text, encoding="utf-8", errors="backslashreplace")
