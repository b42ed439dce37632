"""Every feature beside its peer. Run `python -m benchmarks`."""
