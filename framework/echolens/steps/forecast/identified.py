"""A forecast by an identified model."""

import numpy as np

from echolens.interfaces.model import IdentifiedModel
from echolens.results import Z95
from echolens.steps.forecast.request import ForecastOptions, Future
from echolens.steps.forecast.result import Forecast


def by_identified_model(model: IdentifiedModel, options: ForecastOptions) -> Forecast:
    """Carry on from the model's last state."""
    history = model.history()
    future = Future.after(history.t, model.dt, {name: [u] for name, u in history.last_inputs.items()}, options)
    ahead = model.forecast(future.t, future.inputs)
    reach = {name: Z95 * ahead.sd.get(name, np.nan) for name in ahead.values}
    lost = not all(np.isfinite(y).all() for y in ahead.values.values())
    overflow = "The model is unstable and overflows within the horizon. Shorten it."
    return Forecast(
        method=model.kind,
        t=future.t,
        states=dict(ahead.values),
        low={name: y - reach[name] for name, y in ahead.values.items()},
        high={name: y + reach[name] for name, y in ahead.values.items()},
        history_t=history.t,
        history=dict(history.outputs),
        verdict="not_converged" if lost else "poor_fit" if ahead.warnings else "ok",
        warnings=(*future.warnings, *ahead.warnings, *[overflow] * lost),
    )
