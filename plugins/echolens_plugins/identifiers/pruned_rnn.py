"""A linear recurrent network, pruned to the order that the data support."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, NonNegativeFloat

from echolens import Identifier, InputError, LinearModel, Recording
from echolens_plugins.identifiers.evidence import identify_by_evidence
from echolens_plugins.identifiers.evidence.criterion import Constraints


class PrunedRnn(Identifier):
    """Trains a linear network in modal form, and keeps the states and the disturbance that the data support."""

    class Options(Identifier.Options):
        rule: Literal["evidence", "threshold"] = "evidence"
        """Keep the order with the best BIC, or prune small weights as Hossain (2018) does."""
        max_order: int = Field(32, ge=1, le=100)
        """The most states that the evidence rule tries."""
        order: int | None = Field(None, ge=0, le=100)
        """The number of states. By default the evidence chooses it."""
        delay: dict[str, NonNegativeFloat] = Field(default_factory=dict)
        """The dead time of any input, in units of time. By default it is fitted."""
        stable: bool | None = None
        """True rules growth out, and false allows any. By default the data must show it clearly."""
        feedthrough: bool | None = None
        """Whether the inputs reach the outputs directly. By default the evidence chooses."""
        states: int = Field(3, ge=1, le=10)
        """The states that the threshold rule starts with."""
        threshold: float = Field(5e-3, gt=0)
        """The threshold rule removes a state whose connections are all below this."""
        seed: int = Field(0, ge=0, lt=2**32)
        """Draws the threshold rule's first weights."""

    def identify(self, recording: Recording) -> LinearModel:
        options = self.options
        if options.rule == "evidence":
            return self.identify_runs([recording])
        if options.order is not None or options.stable is not None:
            raise InputError("`rule: threshold` takes neither `order` nor `stable`. Use `rule: evidence`.", ("rule",))
        # Only this rule needs JAX, which takes longer to import than the other takes to run.
        from echolens_plugins.identifiers.threshold import identify_by_threshold

        return identify_by_threshold(recording, options.states, options.threshold, options.seed)

    def identify_runs(self, recordings: Sequence[Recording]) -> LinearModel:
        options = self.options
        if options.rule != "evidence":
            raise InputError("`rule: threshold` takes one run. Use `rule: evidence`.", ("rule",))
        shortest = min(run.t[-1] - run.t[0] for run in recordings)
        for name, delay in options.delay.items():
            if name not in recordings[0].inputs:
                raise InputError(
                    f"{name!r} is not an input, so it has no delay. Name one of the inputs.", ("delay", name)
                )
            if delay > shortest / 2:
                raise InputError(
                    f"The delay of {name!r} is over half the record. Give it in units of time.", ("delay", name)
                )
        if options.order is not None and 4 * options.order > sum(map(len, recordings)):
            raise InputError(f"The record is too short for {options.order} states. Lower `order`.", ("order",))
        most = max(options.max_order, options.order or 0)
        constraints = Constraints(most, options.order, stable=options.stable, feedthrough=options.feedthrough)
        return identify_by_evidence(recordings, constraints, options.delay)
