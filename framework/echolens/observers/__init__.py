"""Observers: a reservoir and its readout, which give unmeasured signals from past samples alone."""
