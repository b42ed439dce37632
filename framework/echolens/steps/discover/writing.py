"""Equations as text, with numbers for all their constants."""

import re
from collections.abc import Mapping

from echolens.inference.terms.hypothesis import NAME, Hypothesis

DIGITS = 6  # enough for a simulation to follow the fit


def equations(hypothesis: Hypothesis, values: Mapping[str, float], digits: int = DIGITS) -> dict[str, str]:
    """Each right-hand side. Defined terms are written out."""
    return {state: formula(hypothesis, text, values, digits) for state, text in hypothesis.equations.items()}


def formula(hypothesis: Hypothesis, text: str, values: Mapping[str, float], digits: int = DIGITS) -> str:
    defined = hypothesis.given.vocabulary.terms

    def spelled(match: re.Match[str]) -> str:
        name, after = match[0], match.string[match.end() :].lstrip()
        if after.startswith("(") or name not in {*defined, *values}:
            return name
        if name in defined:
            return f"({formula(hypothesis, defined[name].text, values, digits)})"
        number = f"{values[name]:.{digits}g}"
        return f"({number})" if values[name] < 0 and after.startswith(("**", "^", "²", "³")) else number

    return NAME.sub(spelled, text).replace(" + -", " - ").replace(" - -", " + ")
