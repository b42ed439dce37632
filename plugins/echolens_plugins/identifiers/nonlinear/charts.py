"""The charts of a nonlinear model."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from echolens.charts import BLUE, GREY, RED, Axis, Chart, Panel, Trace, marks, overview, residuals, zoom


def panels(model: Any) -> Iterator[Panel]:
    fits, inputs = [], []
    for number, (run, fitted) in enumerate(model.runs):
        which = f", {run.label or f'run {number + 1}'}" * (len(model.runs) > 1)
        common: dict[str, Any] = {"time_unit": model.time_unit, "run": number}
        fits += [
            Trace(name + which, run.t, y, "network", BLUE, run.measured[name], **common) for name, y in fitted.items()
        ]
        inputs += [Trace(name + which, run.t, u, "", GREY, **common) for name, u in run.inputs.items()]
    yield overview("Fit", "The samples, and the network's free run from the inputs alone.", fits)
    yield overview("Inputs", "What drove the system.", inputs)
    yield zoom(fits)
    if model.tried:
        yield _sizes(model)
    yield residuals(fits)


def _sizes(model: Any) -> Panel:
    tried = np.array([trial for trial in model.tried if np.isfinite(trial[2])]).reshape(-1, 3)
    chosen = tried[(tried[:, :2] == (model.order, model.units)).all(axis=1)][-1:]
    error = Axis("held-out nrmse", log=True)
    charts = [
        Chart(
            f"By the number of {name}",
            Axis(name),
            error,
            [marks("tried", GREY, tried[:, k], tried[:, 2]), marks("chosen", RED, chosen[:, k], chosen[:, 2])],
        )
        for k, name in enumerate(("states", "units"))
    ]
    return Panel(
        "Size", "The error of each network's free run on held-out samples. With no units, it is linear.", charts
    )
