"""The figures of `result.json`: as strict JSON, under dotted keys, and as lines for a person."""

import re
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from itertools import groupby, islice
from math import isfinite
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]

MOST_SIGNALS_SHOWN = 6
_SCORE = re.compile(r"([\w.-]+?)\.(?:rmse\.(.*)|valid_time)", re.DOTALL)


@cache
def versions() -> dict[str, str]:
    """Of the packages that the figures depend on."""
    return {package: version(package) for package in ("echolens", "jax", "numpy", "scipy")}


def flattened(tree: Mapping[Any, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value under its dotted key. A list of mappings is numbered from 0; other lists stay whole."""
    for key, value in tree.items():
        if isinstance(value, list) and value and isinstance(value[0], dict):
            value = dict(enumerate(value))
        if isinstance(value, dict):
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def finite(value: Any) -> Any:
    """JSON has no NaN or infinity, so they become null."""
    if isinstance(value, dict):
        return {key: finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return [finite(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def score_lines(flat: Row) -> dict[str, str]:
    """The errors against the truth, for the first few signals of each section."""
    lines = {}
    for _, section in groupby(filter(None, map(_SCORE.fullmatch, flat)), key=lambda score: score[1]):
        for score in islice(section, MOST_SIGNALS_SHOWN):
            relative = flat.get(f"{score[1]}.nrmse.{score[2]}")
            aside = f" (nrmse {relative:.2g})" if relative else ""
            lines[score[0].replace(".", ": ", 1)] = _short(flat[score[0]]) + aside
    return lines


def _short(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else "null" if value is None else str(value)
