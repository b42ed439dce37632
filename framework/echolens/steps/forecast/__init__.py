"""Continuing a record past its end: by the equations, by a linear model, or by a reservoir fed its output."""

from echolens.steps.forecast.choice import forecast
from echolens.steps.forecast.request import ForecastOptions
from echolens.steps.forecast.result import Forecast

__all__ = ["Forecast", "ForecastOptions", "forecast"]
