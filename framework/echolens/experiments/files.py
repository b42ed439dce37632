"""The files that an experiment names."""

from collections.abc import Callable
from typing import Any


def local_system(name: str) -> tuple[str, str] | None:
    """The file and class of `model.py` or `model.py:Class`; None for a registered name."""
    file, _, class_name = name.rpartition(":")
    if file.lower().endswith(".py"):
        return file, class_name
    return (name, "") if name.lower().endswith(".py") else None


def renamed(settings: dict[str, Any], rename: Callable[[str], str]) -> dict[str, Any]:
    """`settings` with the name of each file passed through `rename`."""

    def each(value: Any) -> Any:
        if isinstance(value, list):
            return [each(item) for item in value]
        return rename(value) if isinstance(value, str) else data(value)

    def system(section: Any) -> Any:
        if isinstance(section, dict) and isinstance(tables := section.get("tables"), dict):
            section = section | {"tables": {name: data(table) for name, table in tables.items()}}
        if isinstance(section, dict) and "name" in section:
            return section | {"name": system(section["name"])}
        if isinstance(section, str) and (local := local_system(section)):
            return f"{rename(local[0])}:{local[1]}".removesuffix(":")
        return section

    def data(section: Any) -> Any:
        has_file = isinstance(section, dict) and "file" in section
        return section | {"file": each(section["file"])} if has_file else section

    def sweep(section: Any) -> Any:
        return {key: [rules.get(key, _same)(value) for value in values] for key, values in section.items()}

    rules: dict[str, Callable[[Any], Any]] = {
        **dict.fromkeys(["system", "system.name"], system),
        **dict.fromkeys(["data", "validation"], data),
        **dict.fromkeys(["data.file", "validation.file"], each),
        "sweep": sweep,
    }
    return {key: rules.get(key, _same)(value) for key, value in settings.items()}


def named_files(settings: dict[str, Any]) -> list[str]:
    """Each file that `settings` names, once."""
    names: dict[str, str] = {}
    renamed(settings, lambda name: names.setdefault(name, name))
    return list(names)


def _same(value: Any) -> Any:
    return value
