"""The list under `steps`. Each entry is known by its `id`, which is the step's name unless it gives another."""

import re
from collections.abc import Collection
from typing import Any, NamedTuple

from echolens import registry
from echolens.errors import InputError

ID = re.compile(r"[A-Za-z][A-Za-z0-9_-]{0,63}")  # it becomes part of a file's name, and of a dotted key
FIGURES = ("verdict", "warnings", "versions", "files", "rmse", "nrmse")
"""Keys of result.json that an id would replace."""


class Entry(NamedTuple):
    step: str
    options: Any


def by_id(entries: list[Any], sections: Collection[str]) -> dict[str, Entry]:
    """`sections` are the experiment's other keys, which no id may be."""
    found: dict[str, Entry] = {}
    for index, entry in enumerate(entries):
        entry = {entry: {}} if isinstance(entry, str) else entry
        if not isinstance(entry, dict) or len(entry) != 1:
            fix = "Write `- NAME:` and indent its options further than its name."
            raise InputError(f"Each entry of `steps` names one step. {fix}", ("steps", index))
        [(step, options)] = entry.items()
        name = step
        if isinstance(options, dict) and "id" in options:
            options = dict(options)
            name = options.pop("id")
            _check_id(name, step, [*sections, *FIGURES, *registry.names("step")], ("steps", index, step, "id"))
        if str(name).casefold() in (str(other).casefold() for other in found):
            fix = "Give each an `id` of its own, keep one, or use `sweep`."
            raise InputError(f"The step {name!r} appears twice. {fix}", ("steps", index))
        found[name] = Entry(step, options)
    return found


def written(name: str, entry: Entry) -> dict[str, Any]:
    """The entry as a file has it."""
    if name == entry.step:
        return {name: entry.options}
    return {entry.step: {"id": name} | registry.named(entry.options)}


def _check_id(name: Any, step: str, reserved: Collection[str], key: tuple[str | int, ...]) -> None:
    if not (isinstance(name, str) and ID.fullmatch(name)):
        rule = "Start it with a letter, and use up to 64 letters, digits, _ and -."
        raise InputError(f"{name!r:.70} cannot be an id. {rule}", key)
    if name != step and name in reserved:
        raise InputError(f"The id {name!r} already means something in an experiment. Choose another.", key)
