"""A linear recurrent network, pruned to the order that the data support."""

from typing import Literal

from pydantic import Field

from echolens import Identifier, LinearModel, Recording
from echolens_plugins.identifiers.evidence import identify_by_evidence


class PrunedRnn(Identifier):
    """Trains a linear recurrent network and prunes the states that the data do not support."""

    class Options(Identifier.Options):
        rule: Literal["evidence", "threshold"] = "evidence"
        """Keep the order with the best BIC, or prune small weights as Hossain (2018) does."""
        max_order: int = Field(32, ge=1, le=100)
        """The most states that the evidence rule tries."""
        states: int = Field(3, ge=1, le=10)
        """The states that the threshold rule starts with."""
        threshold: float = Field(5e-3, gt=0)
        """The threshold rule removes a state whose connections are all below this."""
        seed: int = Field(0, ge=0, lt=2**32)
        """Draws the threshold rule's first weights."""

    def identify(self, recording: Recording) -> LinearModel:
        options = self.options
        if options.rule == "evidence":
            return identify_by_evidence(recording, options.max_order)
        # Only this rule needs JAX, which takes longer to import than the other takes to run.
        from echolens_plugins.identifiers.threshold import identify_by_threshold

        return identify_by_threshold(recording, options.states, options.threshold, options.seed)
