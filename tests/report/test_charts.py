import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echolens.charts import traces
from echolens.charts.elements import BLUE, COLUMNS, Axis, Chart, band, line
from echolens.experiments.comparison import sweep_panel
from echolens.report import svg


def test_thinning_keeps_a_spike_and_a_gap():
    x, y = np.arange(1e6), np.zeros(1_000_000)
    y[123_456], y[654_321], y[800_000:810_000] = 7, -3, np.nan
    thin = line("", BLUE, x, y)
    assert len(thin.x) <= 2 * COLUMNS
    assert (np.nanmax(thin.y), np.nanmin(thin.y)) == (7, -3)
    assert_allclose(thin.x[np.nanargmax(thin.y)], 123_456, atol=1e6 / COLUMNS)
    assert np.isnan(thin.y).any()


def test_a_line_runs_up_and_to_the_right_and_an_endless_band_fills_the_chart():
    x = np.array([0.0, 1.0])
    chart = Chart("", Axis(), Axis(), [line("", BLUE, x, x), band("", BLUE, x, x - 1e200, x + np.inf)])
    drawing = svg.draw(chart, wide=False)
    (x0, y0), (x1, y1) = (map(float, point.split()) for point in drawing.paths[0][2][1:].split("h0L"))
    assert_allclose([x0, x1], [drawing.x_ticks[0][0], drawing.x_ticks[-1][0]])
    assert [dict(drawing.y_ticks)[y] for y in (y0, y1)] == ["0", "1"]
    assert y1 < y0
    assert drawing.paths[1][2].startswith(f"M{x0:g} {drawing.bottom}")


@given(st.floats(-1e6, 1e6), st.floats(1e-3, 1e6), st.integers(-30, 30))
def test_ticks_are_in_range_and_their_labels_are_their_values(start, span, power):
    low, high = start * 10.0**power, (start + span) * 10.0**power
    ticks = svg.ticks(Axis(), low, high, 5)
    assert 2 <= len(ticks) <= 7
    for at, label in ticks:
        assert abs(at - (low + high) / 2) <= 0.501 * (high - low)
        assert abs(float(label.replace("−", "-")) - at) < 1e-3 * (high - low)


def test_the_autocorrelation_of_a_known_process():
    noise = np.random.default_rng(0).normal(size=50_001)
    trace = traces.Trace("y", np.arange(5e4), np.zeros(50_000), "", measured=noise[1:] + noise[:-1])
    dots = traces.residuals([trace], "").charts[1].series[-1]
    assert_allclose(dots.y[:3], [0.5, 0, 0], atol=0.02)


def test_a_sweep_is_drawn_against_its_longest_key_with_the_median_over_seeds():
    rows = [
        {"units": units, "trainer": trainer, "seed": seed, "reconstruct.rmse.z": gain * 3**seed / units}
        for units in (10, 100, 1000)
        for trainer, gain in (("adam", 10), ("trajectory", 1))
        for seed in range(3)
    ]
    [chart] = sweep_panel(pd.DataFrame(rows), ["units", "trainer", "seed"], ["reconstruct.rmse.z"]).charts
    curves = {series.label: series for series in chart.series}
    assert chart.x == Axis("units", log=True)
    assert_array_equal(curves["adam"].x, [10, 100, 1000])
    assert_allclose(curves["trajectory"].y, [0.3, 0.03, 0.003])
