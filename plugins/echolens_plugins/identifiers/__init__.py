"""Identifiers: from a recording to a linear state-space model."""
