"""What a discovery returns."""

from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from echolens.charts import Panel
from echolens.dynamics.equations import Equations
from echolens.results import Columns, Estimate, Result, Verdict
from echolens.steps.discover.charts import panels
from echolens.steps.reconstruct.result import Reconstruction


@dataclass(frozen=True)
class FoundTerm:
    """A term that was added to the equation for `state`."""

    state: str
    term: str
    """A formula, without its coefficient."""
    coefficient: Estimate
    log_evidence: float | None
    """What it gains. The term that defines a new hidden state has no such figure."""


@dataclass(frozen=True)
class RivalTerms:
    """Another set of terms that the record cannot rule out."""

    equations: dict[str, str]
    terms: list[dict[str, str]]
    difference: str
    """In words."""
    odds: float
    """Its probability over that of the best set."""


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Discovery(Result):
    """The equations that the record supports best, and how firmly."""

    equations: dict[str, str]
    """Each state's whole right-hand side, with numbers for all constants."""
    terms: tuple[FoundTerm, ...]
    unneeded: tuple[tuple[str, str], ...]
    """The state and the formula of each given term that was struck out."""
    faint: tuple[tuple[str, str], ...]
    """Those of the terms that the record shows, but that explain too little to be added."""
    rivals: tuple[RivalTerms, ...]
    system: Equations
    """The new equations, with each fitted constant as a parameter's guess."""
    fit: Reconstruction
    """Their states, parameters and noise."""
    candidates: int
    verdict: Verdict = "ok"
    warnings: tuple[str, ...] = ()

    def summary(self) -> dict[str, Any]:
        fit = self.fit.summary()
        return {
            "equations": self.equations,
            "terms": [asdict(term) | asdict(term.coefficient) for term in self.terms],
            "unneeded": [{"state": state, "term": term} for state, term in self.unneeded],
            "faint": [{"state": state, "term": term} for state, term in self.faint],
            "rivals": [asdict(rival) for rival in self.rivals],
            "candidates": self.candidates,
            **{key: fit[key] for key in ("parameters", "log_evidence", "noise", "noise_model", "process_noise")},
        }

    def headlines(self) -> dict[str, str]:
        return {
            **{f"d{state}/dt": text for state, text in self.equations.items()},
            **{
                f"{found.term} in d{found.state}/dt": f"{found.coefficient}, log evidence {found.log_evidence:+,.0f}"
                for found in self.terms
                if found.log_evidence is not None
            },
            **{f"{term} in d{state}/dt (given)": "not needed" for state, term in self.unneeded},
            "terms added": f"{len(self.terms)} of {self.candidates} candidates",
        }

    def columns(self) -> Columns:
        """A row for each added term."""
        rows = self.summary()["terms"]
        return {key: [row[key] for row in rows] for key in ("state", "term", "value", "low", "high", "log_evidence")}

    def charts(self) -> Iterator[Panel]:
        return panels(self)
