"""A step in its place in an experiment."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, Self

from echolens import registry
from echolens.errors import InputError
from echolens.experiments.step_list import Entry, written
from echolens.interfaces.step import Step


@dataclass(frozen=True)
class PlannedStep:
    id: str
    name: str
    """The step's own, which is also the id unless the experiment gives another."""
    step: Step

    @classmethod
    def of(cls, id: str, entry: Entry, system: Any, earlier: Collection["PlannedStep"]) -> Self:
        """With its options checked, and its needs met by the system and the `earlier` stages."""
        try:
            step = registry.find("step", entry.step)
        except InputError as error:
            raise InputError(str(error)) from error.__cause__  # its key, `name`, is a plugin's and not a step's
        stage = cls(id, entry.step, step.parse(entry.options))
        for need in stage.step.needs:
            if need == "system" and system is None:
                raise InputError("This step needs equations. Add a `system` section, or choose another step.")
            if need != "system" and need not in (other.name for other in earlier):
                raise InputError(f"With these options it needs `{need}` before it. Add that step, or change them.")
        for other in earlier:
            for file in set(stage.files) & set(other.files):
                raise InputError(f"This step and `{other.id}` both write {file}. Give one of them an `id`.")
        stage.step.check(system)
        return stage

    @property
    def renamed(self) -> bool:
        return self.id != self.name

    @property
    def title(self) -> str:
        title = self.step.title or self.name
        return f"{title}: {self.id}" if self.renamed else title

    def own(self, name: str) -> str:
        """The name of a file or a model, kept apart from those of the step's other appearances."""
        return f"{self.id}_{name}" if self.renamed else name

    @property
    def files(self) -> list[str]:
        return [self.own(file) for file in self.step.files]

    def written(self, **chosen: Any) -> dict[str, Any]:
        return written(self.id, Entry(self.name, self.step.settings | chosen))
