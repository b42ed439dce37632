import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import echolens
from echolens import side_by_side, stacked

NAMES = st.lists(st.sampled_from(["t", "t.1", "t.2", "x", "x.1", "x_sd"]), unique=True)


@given(st.lists(NAMES, max_size=4))
def test_no_column_is_lost_and_the_first_to_ask_for_a_name_keeps_it(parts):
    table = side_by_side(*({name: (n, name) for name in part} for n, part in enumerate(parts)))
    assert list(table.values()) == [(n, name) for n, part in enumerate(parts) for name in part]
    for name in {name for part in parts for name in part}:
        assert table[name] == (next(n for n, part in enumerate(parts) if name in part), name)


def test_runs_with_different_signals_are_padded():
    table = stacked([{"t": [0, 1], "a": [5, 6]}, {"t": [0], "b": [7]}])
    np.testing.assert_equal(table, {"t": [0, 1, 0], "run": [0, 0, 1], "a": [5, 6, np.nan], "b": [np.nan, np.nan, 7]})


@pytest.fixture
def data(tmp_path):
    t = np.arange(200) * 0.05
    y = np.exp(-0.1 * t) * np.cos(2 * t) + 0.005 * np.random.default_rng(0).normal(size=200)
    pd.DataFrame({"time": t, "y": y}).to_csv(tmp_path / "a.csv", index=False)
    return {"file": tmp_path / "a.csv", "time_unit": "day"}


def test_a_signal_named_t_does_not_replace_time(data, tmp_path):
    steps = ["denoise", "identify", "forecast"]
    outcome = echolens.run({"data": data | {"measured": {"t": "y"}}, "steps": steps}, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out" / "denoised.csv")
    np.testing.assert_allclose(table["t"], np.arange(200) * 0.05)
    np.testing.assert_allclose(table["t.1"], outcome["denoise"].signals["t"])
    assert pd.read_csv(tmp_path / "out" / "forecast.csv")["t"].min() == pytest.approx(10)
    assert "Two columns of denoised.csv would be called 't', so the second is 't.1'." in outcome.warnings


def test_states_named_like_a_deviation_or_a_band_are_kept_and_time_is_labelled_in_its_unit(data, tmp_path):
    system = {"equations": {"y": "y_sd", "y_sd": "-4.01 * y - 0.2 * y_sd", "y_low": 0}, "initial": {"y_low": 7}}
    steps = [{"reconstruct": {"reservoir": None}}, "forecast"]
    outcome = echolens.run({"system": system, "data": data, "steps": steps}, tmp_path / "out")
    states, ahead = (pd.read_csv(tmp_path / "out" / name) for name in ("states.csv", "forecast.csv"))
    np.testing.assert_allclose(states["y_sd"], outcome["reconstruct"].states["y_sd"])
    np.testing.assert_allclose(states["y_sd.1"], outcome["reconstruct"].sd["y"])
    np.testing.assert_allclose(ahead["y_low"], 7, rtol=0.05)
    np.testing.assert_allclose(ahead["y_low.1"], outcome["forecast"].low["y"])
    for step in "reconstruct", "forecast":
        assert outcome[step].plot().axes[0].get_xlabel() == "time in days"
