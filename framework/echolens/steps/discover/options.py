"""The settings of `discover`, and whether they suit a system."""

from pydantic import Field

from echolens import limits
from echolens.errors import InputError, under
from echolens.formulas.syntax import Node, parse
from echolens.inference.terms import candidates
from echolens.inference.terms.hypothesis import is_sum
from echolens.interfaces.step import Step
from echolens.interfaces.system import PhysicsResidual


class DiscoverOptions(Step.Options):
    terms: list[str] = []
    """Your own candidates, as formulas. Each is offered to every equation, with a coefficient to fit."""
    hidden: int = Field(0, ge=0, le=4)
    """How many unmeasured states to add, where there is no `system`. They are called h1, h2, …"""
    degree: int = Field(candidates.DEGREE, ge=1, le=7)
    """The highest degree of the products among the candidates."""
    use_system: bool = True
    """False finds whole equations, and leaves the experiment's `system` only to simulate the data."""

    def check(self, system: PhysicsResidual) -> None:
        """Raise an `InputError` unless these suit the system that the user gave."""
        if self.hidden:
            fix = "Leave `hidden` out, or add the new state to the system with 0 as its equation."
            raise InputError(f"A system names its own states. {fix}", ("hidden",))
        self.count(system)

    def count(self, system: PhysicsResidual) -> int:
        """The most candidates that there can be. Raises an `InputError` for too many, or for a faulty one."""
        size, inputs = len(system.states), len(system.inputs) + len(system.options.conditions)
        count = candidates.count(size, inputs, self.degree) + size * len(self.terms)
        if count > limits.CANDIDATES:
            raise InputError(
                f"{size} states, {inputs} inputs and {len(self.terms)} terms of your own give {count:,} candidates, "
                f"and the limit is {limits.CANDIDATES:,}. Lower `degree`, or take fewer signals."
            )
        for number, term in enumerate(self.terms):
            with under("terms", number):
                if any(node.kind == "call" and node.value in system.inputs for node in _tree(term).walk()):
                    raise InputError(f"The candidate {term!r} takes an input at an earlier time. Put it in the system.")
            system.vocabulary.formula(term, ("terms", number))
        return count

    @property
    def factors(self) -> list[str]:
        """The `terms`, each ready to be multiplied by a coefficient."""
        return [f"({term})" if is_sum(parse(term)) or term.strip()[0] in "+-" else term.strip() for term in self.terms]


def _tree(term: str) -> Node:
    try:
        return parse(term)
    except InputError as error:
        raise InputError(f"In the candidate {term[:80]!r}: {error}") from None
