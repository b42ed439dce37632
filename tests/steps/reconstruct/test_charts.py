import numpy as np
import pytest

import echolens
from echolens import Estimate, Recording
from echolens.report import ReportSection, render
from echolens.steps.reconstruct.result import Correction, Rival

T = np.array([0.0, 1, 2, 9, 10])


def exact(t, rate):
    """x′ = −rate x from 1, with 2 added at t = 4."""
    return np.exp(-rate * t) + np.where(t > 4, 2 * np.exp(-rate * (t - 4)), 0)


def study(rates, **fields):
    recordings = [Recording(T, {"x": exact(T, rate)}, label=f"<{n}>") for n, rate in enumerate(rates)]
    x = {"x": np.concatenate([run.measured["x"] for run in recordings])}
    parameters = {"k": {"guess": 1, "per_run": True}}
    return echolens.Reconstruction(
        system=echolens.Equations(
            equations={"x": "-k * x"}, parameters=parameters, events=[{"at": 4, "add": {"x": 2}}]
        ),
        scheme=echolens.Scheme("rk4"),
        t=np.tile(T, len(rates)),
        run=np.repeat(range(len(rates)), len(T)),
        states=x,
        measured=x,
        fitted=x,
        sd={"x": 0.1 + 0 * x["x"]},
        parameters={"k": Estimate(1, 0, np.inf)},
        per_run={"k": tuple(Estimate(rate, rate - 0.1, rate + 0.1) for rate in rates)},
        recordings=recordings,
        **{"inputs": {}} | fields,
    )


def test_every_run_is_drawn_by_its_own_equations_between_sparse_samples():
    rates = np.linspace(0.2, 1, 40)
    [panel] = [panel for panel in study(rates).panels() if panel.title == "Each run"]
    assert [chart.title for chart in panel.charts] == [f"x, run <{n}>" for n in range(40)]
    for chart, rate in zip(panel.charts, rates, strict=True):
        *_, samples, curve = chart.series
        np.testing.assert_allclose(samples.y, exact(T, rate))
        np.testing.assert_allclose(curve.y, exact(curve.x, rate), atol=1e-4)
        assert curve.y.max() == pytest.approx(2 + np.exp(-4 * rate), rel=0.05)


def test_the_report_shows_what_was_assumed_and_what_was_found():
    fit = study(
        [0.5],
        inputs={"pump": T},
        process_noise={"x": 0.1},
        disturbance={"x": np.sin(T)},
        correlation={"k": {"V": -0.87}, "V": {"k": -0.87}},
        corrections=(Correction("gain", "x", Estimate(1.25, 1.2, 1.3)),),
        rivals=(Rival({"k": 7.125}, -3.0),),
        log_likelihood=-2.0,
    )
    page = render("study", "ok", [], [], [ReportSection.of("", fit)], {})
    for text in (
        "dx/dt = -k * x",
        "at t = 4: add x = 2",
        "pump",
        "Process noise",
        "-0.87",
        "1.25 [",
        "7.125",
        "&lt;0&gt;",
    ):
        assert text in page
