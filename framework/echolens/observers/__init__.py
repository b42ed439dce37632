"""Observers: a reservoir and its readout, which give unmeasured signals from past samples alone."""

from echolens.observers.estimates import Estimates
from echolens.observers.fitting import DEFAULT_RECIPE, FEWEST_SAMPLES, fit_observer
from echolens.observers.observer import Observer
from echolens.observers.stream import Stream

__all__ = ["DEFAULT_RECIPE", "FEWEST_SAMPLES", "Estimates", "Observer", "Stream", "fit_observer"]
