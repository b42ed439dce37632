"""The base of every set of options."""

import os
from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from echolens.errors import InputError, check_keys


class Options(BaseModel):
    """Frozen and strict. A field's docstring is its description in `echolens list` and the JSON Schema."""

    model_config = ConfigDict(
        frozen=True, strict=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def parse(cls, settings: Mapping[str, Any]) -> Self:
        """Validate `settings`, or raise an `InputError` for the first fault."""
        try:
            return cls.model_validate(plain(settings))
        except ValidationError as error:
            raise _first_fault(error, settings) from None

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, settings: Any) -> Any:
        if isinstance(settings, dict):
            check_keys(settings, cls.model_fields)
        return settings


def plain(value: Any) -> Any:
    """NumPy values, paths, tuples and other mappings as the builtin types that strict validation accepts."""
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain(item) for item in value]
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return value.tolist() if hasattr(value, "tolist") else value


def _first_fault(error: ValidationError, settings: Any) -> InputError:
    # Of a union's complaints, the deepest comes from the member that the user meant.
    fault = max(error.errors(), key=lambda item: (item["type"] == "value_error", len(item["loc"])))
    key: tuple[str | int, ...] = ()
    for part in fault["loc"]:  # pydantic puts the names of union members among the keys
        if (isinstance(settings, Mapping) and part in settings) or (
            isinstance(settings, list | tuple) and isinstance(part, int)
        ):
            key, settings = (*key, part), settings[part]  # type: ignore[index]
    cause = fault.get("ctx", {}).get("error")
    if fault["type"] == "missing":
        message = f"The key {fault['loc'][-1]!r} is required. Add it."
    elif isinstance(cause, ValueError):
        key, message = key + getattr(cause, "key", ()), getattr(cause, "reason", str(cause))
    else:
        expected = "Input should be a mapping" if fault["type"] == "model_type" else fault["msg"]
        message = f"{expected}, not {fault['input']!r:.60}."
        if fault["type"] in ("int_type", "float_type") and isinstance(fault["input"], str):
            message += " Write a number without quotes, with a decimal point and no comma."
    return InputError(f"{'.'.join(map(str, key))}: {message}" if key else message, key)
