"""The ways in which `reconstruct` can find states and parameters."""
