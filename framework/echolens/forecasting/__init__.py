"""Continuing a record past its end: by the equations, by a linear model, or by a reservoir fed its output."""

from echolens.forecasting.choice import forecast
from echolens.forecasting.request import ForecastOptions
from echolens.forecasting.result import Forecast

__all__ = ["Forecast", "ForecastOptions", "forecast"]
