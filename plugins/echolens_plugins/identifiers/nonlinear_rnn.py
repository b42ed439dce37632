"""A nonlinear recurrent network, grown from the linear model and pruned to the size that the data support."""

from collections.abc import Sequence

from pydantic import Field

from echolens import IdentifiedModel, Identifier, Recording


class PrunedNonlinearRnn(Identifier):
    """Trains a recurrent network with tanh units on its simulation error, for a nonlinear plant with no equations."""

    class Options(Identifier.Options):
        max_order: int = Field(16, ge=1, le=32)
        """The most states that are tried."""
        max_units: int = Field(24, ge=1, le=64)
        """The most tanh units that are tried."""
        networks: int | None = Field(None, ge=1, le=20)
        """How many to train side by side. By default 10 up to 2048 samples, 5 up to 4096, else 1."""
        seed: int = Field(0, ge=0, lt=2**32)
        """Draws the weights of each new unit and state."""

    def identify(self, recording: Recording) -> IdentifiedModel:
        return self.identify_runs([recording])

    def identify_runs(self, recordings: Sequence[Recording]) -> IdentifiedModel:
        # Listing the identifiers and checking their options need not wait for JAX.
        from echolens_plugins.identifiers.nonlinear.answer import identify_network

        return identify_network(recordings, **self.options.model_dump())
