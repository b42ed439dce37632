"""A forecast by an identified linear model."""

import numpy as np

from echolens.results import Z95
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast
from echolens.steps.identify import LinearModel


def by_linear_model(model: LinearModel, options: ForecastOptions) -> Forecast:
    """Carry on from the model's last state.

    The band holds the misfit to the record, and the drift in phase that the modes' intervals allow.
    """
    run = model.run
    future = Future.after(run.span, model.dt, dict(zip(model.inputs, run.last_inputs, strict=True)), options)
    u = np.reshape(list(future.inputs.values()), (len(model.inputs), len(future.t)))
    best = run.carry_on(model.system, future.t, u)

    history = model.measured or dict.fromkeys(model.outputs, np.full(1, np.nan))  # a loaded model has none
    misfit = [np.nanstd(history[name] - model.fitted[name]) if model.fitted else np.nan for name in history]
    rates = [(mode.share, mode.frequency_hz) for mode in model.modes]
    rates += [(decay.share, decay.rate) for decay in model.decays]
    drift = np.sqrt(np.nansum([share * ((x.high - x.low) / (2 * x.value)) ** 2 for share, x in rates if x.value]))
    slope = np.gradient(best, model.dt, axis=1) if len(future.t) > 1 else 0.0
    width = np.hypot(Z95 * np.array(misfit)[:, None], drift * (future.t - run.span.mean()) * slope)

    lost = not np.isfinite(best).all()
    overflow = "The model is unstable and overflows within the horizon. Shorten it."
    return Forecast(
        method="linear",
        t=future.t,
        states=dict(zip(model.outputs, best, strict=True)),
        low=dict(zip(model.outputs, best - width, strict=True)),
        high=dict(zip(model.outputs, best + width, strict=True)),
        history_t=model.t if model.measured else run.span[1:],
        history=history,
        verdict="not_converged" if lost else "ok",
        warnings=(*future.warnings, *[overflow] * lost),
    )
