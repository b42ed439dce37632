import struct
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from nptdms import ChannelObject, TdmsWriter
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import savemat
from scipy.sparse import eye_array

from echolens import InputError, Recording
from echolens.reading import DataOptions, read_table, select_runs

T = np.arange(8) / 4
Y = np.cos(3 * T)


def load(path, **options):
    parsed = DataOptions.parse(options)
    [run] = select_runs([(read_table(path, parsed), parsed)])
    return run


def opaque(name):
    """A variable as MATLAB saves a table or a string: a matrix of class 17, with no dimensions."""

    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    numbers = element(6, struct.pack("<II", 13, 0)) + element(5, struct.pack("<ii", 8, 1)) + element(1, b"")
    names = b"".join(element(1, text) for text in (name, b"MCOS", b"table"))
    return element(14, element(6, struct.pack("<II", 17, 0)) + names + element(14, numbers + element(6, bytes(32))))


def test_whatever_a_mat_file_holds_besides_signals_is_named(tmp_path):
    big = eye_array(50_000, format="csc")
    others = {"K": big, "mask": big.astype(bool), "run": {"frf": Y + 1j, "cube": np.ones((3, 3, 3)), "u": -Y}}
    savemat(tmp_path / "rig.mat", {"t": T, **others, "y": Y})
    with (tmp_path / "rig.mat").open("ab") as file:
        file.write(opaque(b"log") + opaque(b"notes"))
    loaded = load(tmp_path / "rig.mat")
    assert_array_equal(loaded.recording.measured["y"], Y)
    assert "Skipped K, mask, run.frf, run.cube, log, notes (not" in loaded.description


def test_each_structure_has_its_own_time(tmp_path):
    scope = {"time": 2 * T, "signals": {"values": Y, "label": "speed"}}
    savemat(tmp_path / "rig.mat", {"a": {"t": T, "y": -Y}, "b": scope, "tout": T})
    assert_array_equal(load(tmp_path / "rig.mat").recording.to_frame(), np.c_[2 * T, Y])
    assert_array_equal(load(tmp_path / "rig.mat", measured=["speed"]).recording.t, 2 * T)
    assert_array_equal(load(tmp_path / "rig.mat", measured=["a.y"]).recording.t, T)


def test_a_structure_for_each_sample(tmp_path):
    savemat(tmp_path / "rig.mat", {"log": np.array(list(zip(T, Y, strict=True)), [("t", "O"), ("y", "O")])})
    assert_array_equal(load(tmp_path / "rig.mat").recording.to_frame(), np.c_[T, Y])


def test_a_pickled_entry_is_named_and_never_unpickled(tmp_path):
    class Trap:
        def __reduce__(self):
            return pytest.fail, ("unpickled",)

    np.savez(tmp_path / "run.npz", t=T, y=Y, settings=Trap())
    assert "Skipped settings" in load(tmp_path / "run.npz").description


def test_waveforms_keep_their_starts_and_a_spectrum_is_named(tmp_path):
    start = np.datetime64("2024-03-14T10:00:00")
    channels = {
        "u": {"wf_increment": 0.25, "wf_start_time": start},
        "y": {"wf_increment": 0.25, "wf_start_time": start + np.timedelta64(1, "s")},
        "power": {"wf_increment": 2.0, "wf_xname": "Frequency", "wf_xunit_string": "Hz"},
    }
    with TdmsWriter(tmp_path / "run.tdms") as file:
        file.write_segment([ChannelObject("rig", name, Y, properties) for name, properties in channels.items()])
    loaded = load(tmp_path / "run.tdms", inputs=["u"])
    assert_allclose(loaded.recording.t, np.arange(12) / 4)
    assert_array_equal(loaded.recording.measured["rig.y"][4:], Y)
    assert "Skipped rig.power" in loaded.description


@pytest.mark.parametrize(
    "columns",
    [
        {"day": pd.array([date(2024, 3, 1 + n) for n in range(3)], pd.ArrowDtype(pa.date32()))},
        {"ended": pd.Series([pd.NaT] * 3, dtype="M8[ns]"), "when": pd.date_range("2024-03-01", periods=3, tz="UTC")},
        {"saved": pd.date_range("2024-03-01", periods=3, freq="s"), "t": [0, 1, 2]},
        {"n": [1, 2, 3], "since": pd.to_timedelta([0, 1, 2], "D")},
        {"date": pd.date_range("2024-03-01", periods=3), "since": pd.to_timedelta([0, 1, 2], "D")},
    ],
    ids=[
        "date32",
        "an empty column of dates",
        "dates beside a column named as time",
        "durations after a counter",
        "durations beside dates",
    ],
)
def test_typed_time_in_a_frame(columns):
    frame = pd.DataFrame(columns | {"y": [1.0, 3, 2], "trace": [[1], [2], [3]]})
    assert_array_equal(Recording.from_frame(frame, time_unit="day").to_frame(), [[0, 1], [1, 3], [2, 2]])


def test_typed_dates_beside_a_typed_clock():
    frame = pd.DataFrame({"date": pd.to_datetime(["2024-03-01", "2024-03-02"]), "clock": pd.to_timedelta([23, 1], "h")})
    assert_array_equal(Recording.from_frame(frame.assign(y=[1, 2]), time_unit="hour").t, [0, 2])


def test_a_time_column_with_no_dates_gets_a_message():
    with pytest.raises(InputError, match="fewer than two"):
        Recording.from_frame(pd.DataFrame({"t": pd.Series([pd.NaT] * 3, dtype="M8[ns]"), "y": [1, 2, 3]}), time="t")
