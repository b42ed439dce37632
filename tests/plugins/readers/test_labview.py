import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolens import InputError, Recording
from echolens.testing import check_reader

Y = np.cos(np.arange(30) / 50).round(3) + 1


def segment(rows, headings="y", **tags):
    """With | for the separator."""
    tags = {"Channels": 1, "Date": "2024/03/14", "Time": "10:00:00.0", "X0": "0.0E+0", "Delta_X": "0.500000"} | tags
    header = "".join(f"{tag}|{value}|\n" for tag, value in tags.items())
    return f"|\n{header}***End_of_Header***||\nX_Value|{headings}|Comment\n" + "".join(f"{row}\n" for row in rows)


@pytest.fixture
def read(tmp_path):
    def save_and_read(*segments, separator="\t", mark=".", **options):
        start = f"LabVIEW Measurement|\nSeparator|{'Comma' if separator == ',' else 'Tab'}\n***End_of_Header***|\n"
        (tmp_path / "run.lvm").write_text("".join([start, *segments]).replace(".", mark).replace("|", separator))
        return Recording.read(tmp_path / "run.lvm", **options)

    return save_and_read


@pytest.mark.parametrize(("separator", "mark"), ["\t.", "\t,", ",."])
@pytest.mark.parametrize("timed", [True, False])
def test_segments_with_no_time_of_their_own_are_joined(read, tmp_path, separator, mark, timed):
    rows = [f"{f'{n / 1024:.6f}' if timed else ''}|{Y[n]}" for n in range(30)]
    halves = [segment(half, Delta_X="0.000977") for half in (rows[:15], rows[15:])]
    recording = read(*halves, separator=separator, mark=mark)
    assert_allclose(recording.t, np.arange(30) / 1024, atol=5e-7)
    assert_array_equal(recording.measured["y"], Y)
    check_reader("labview", tmp_path / "run.lvm")


@pytest.mark.parametrize(
    "tags", [{"X0": 60}, {"Time": "10:01:00"}, {"X0": 60, "Time": "10:01:00"}, {"X0": 2, "Time": "10:00:58"}]
)
def test_a_later_segment_starts_where_its_header_says(read, tags):
    assert_array_equal(read(segment(["|1", "|2"]), segment(["|3", "|4"], **tags)).t, [0, 0.5, 60, 60.5])


@pytest.mark.parametrize("times", [("", "", "", ""), (0, 0.5, 1, 1.5)])
def test_channels_at_two_rates_under_one_x_column(read, times):
    rows = [f"{t}|{u}|{y}" for t, u, y in zip(times, (1, 2, 3, 4), (5, 6, "", ""), strict=True)]
    text = segment(rows, "u|y", Samples="4|2", X0="0|0", Delta_X="0.5|1.0")
    assert_array_equal(read(text, time="X_Value").t, [0, 1])
    assert_array_equal(read(text, inputs=["u"]).to_frame(), [[0, 5, 1], [0.5, np.nan, 2], [1, 6, 3], [1.5, np.nan, 4]])


def test_a_missing_first_sample_a_comment_and_an_escaped_name(read):
    recording = read(segment(["|NaN", "|2|door 3", "|3"], r"y\2C left"), separator=",")
    assert_array_equal(recording.measured["y, left"], [np.nan, 2, 3])


def test_a_spectrum_is_no_signal(read):
    spectrum = segment(["0|1", "1|2"], "power", X_Dimension="Frequency")
    with pytest.raises(InputError, match=r"no signal in time, only 'power' \(against Frequency\)"):
        read(spectrum)
    assert list(read(segment(["|1", "|2"]), spectrum).measured) == ["y"]


def test_a_faulty_cell_is_named_with_its_line(read):
    with pytest.raises(InputError, match="line 13, column 'y': 'OVER'"):
        read(segment(["|1", "|OVER"]))
