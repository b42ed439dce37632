import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echolens import InputError

DAY = 86_400


@pytest.fixture(scope="session")
def times(load):
    def read(stamps, heading="t", **options):
        text = f"\ufeff{heading}\ty\n" + "".join(f"{stamp}\t{n}.5\n" for n, stamp in enumerate(stamps))
        return load(text, **options).recording.t

    return read


@pytest.mark.parametrize(
    ("stamps", "seconds"),
    [
        (["2024-02-28", "2024-02-29", "2024-03-01"], [0, DAY, 2 * DAY]),
        (["31/01/2024", "01/02/2024"], [0, DAY]),
        (["1/31/24", "2/1/24"], [0, DAY]),
        (["01.02.2024", "02.02.2024"], [0, DAY]),
        (["31 Jan 2024", "1 February 2024"], [0, DAY]),
        (["31-Dec-99", "01-Jan-00"], [0, DAY]),
        (["Jan 31, 2024", "Feb 1, 2024"], [0, DAY]),
        (["Wed, 31 Jan 2024 23:59:59 GMT", "Thu, 01 Feb 2024 00:00:01 GMT"], [0, 2]),
        (["2023-02", "2023-03"], [0, 28 * DAY]),
        (["1/2/2024 11:59:59 AM", "1/2/2024 12:00:01 PM", "1/2/2024 1:00:00 PM"], [0, 2, 3601]),
        (["2024-03-31T01:59:59+01:00", "2024-03-31T03:00:00+02:00"], [0, 1]),
        (["2024-01-01T00:00:00Z", "2023-12-31T20:30:01-03:30"], [0, 1]),
        (["2024-03-14 23:59", "2024-03-15"], [0, 60]),
        (["23:59:59,5", "00:00:00,25"], [0, 0.75]),
        (["-00:00:01.5", "-00:00:00.5", "00:00:00.5"], [-1.5, -0.5, 0.5]),
        (["-1 days +23:59:59", "0 days 00:00:01"], [-1, 1]),
        (["2024-01-01T00:00:00", "2024-01-01T01:00:01+01:00", "2024-01-01T00:00:02"], [0, 1, 2]),
        (["59:59.5", "00:00.5"], [0, 1]),
        (["0 days 00:00:00", "0 days 00:00:00.500000", "1 days 00:00:00"], [0, 0.5, DAY]),
    ],
)
def test_dates_and_clocks(times, stamps, seconds):
    assert_allclose(times(stamps), seconds, atol=1e-9)


def test_a_date_that_reads_two_ways_is_asked_about(times):
    stamps = ["01/02/2024", "01/03/2024", "01/04/2024"]
    with pytest.raises(InputError, match=r"line 3.*'01/03/2024' reads two ways.*date_order"):
        times(stamps)
    assert_array_equal(times(stamps, date_order="mdy", time_unit="day"), [0, 1, 2])
    assert_array_equal(times(stamps, date_order="dmy", time_unit="days"), [0, 29, 60])


def test_a_short_clock_reads_as_its_heading_says(times):
    with pytest.raises(InputError, match="reads two ways"):
        times(["09:58", "09:59"])
    assert_array_equal(times(["09:58", "09:59"], "Time (hh:mm)"), [0, 60])
    assert_array_equal(times(["09:58", "09:59"], "Time (mm:ss)"), [0, 1])


def test_an_impossible_date_is_named(times):
    with pytest.raises(InputError, match=r"line 3.*2023-02-29"):
        times(["2023-02-28", "2023-02-29", "2023-03-01"])


@pytest.mark.parametrize("stamps", [[45322, 45323, 45324], [20240131, 20240201, 20240202]])
def test_dates_saved_as_numbers(times, stamps):
    assert_array_equal(times(stamps, "Date", time_unit="day"), [0, 1, 2])


@pytest.mark.parametrize(
    ("heading", "options", "step"),
    [
        ("Time (ms)", {}, 1e-3),
        ("t/μs", {}, 1e-6),
        ("timeMs", {}, 1e-3),
        ("millis", {}, 1e-3),
        ("Time in ms since start", {}, 1e-3),
        ("Zeit [min]", {}, 60),
        ("t (h)", {"time_unit": "day"}, 1 / 24),
        ("Year", {}, 1),
        ("day", {}, 1),
        ("t", {"time_unit": "day"}, 1),
    ],
)
def test_units(times, heading, options, step):
    assert_allclose(times([5, 6, 7], heading, **options), step * np.array([5, 6, 7]), rtol=1e-15)


@given(
    rate=st.sampled_from([29.97, 30, 60, 128, 300, 44.1, 7]),
    spelling=st.sampled_from([".3f", ".4f", ".6f", ".5g", ".4e"]),
    start=st.sampled_from([0, -2, 1.2345]),
    dropped=st.sets(st.integers(1, 298), max_size=30),
)
@settings(max_examples=100)
def test_rounded_stamps_come_back_even(times, rate, spelling, start, dropped):
    kept = np.delete(np.arange(300), list(dropped))
    t = times(f"{start + n / rate:{spelling}}" for n in kept)
    assert_allclose((t - t[0]) / (t[-1] - t[0]), kept / 299, atol=1e-9)
    assert_allclose(t, start + kept / rate, atol=0.05 / rate)


@pytest.mark.parametrize("rate", [50, 1024, 30_000])
def test_unix_time_loses_no_digits(times, rate):
    t = times(1.7e9 + 0.123 + np.arange(500) / rate)
    assert_allclose(t, np.arange(500) / rate, atol=2e-7)
    assert np.ptp(np.diff(t)) < 1e-12


@pytest.mark.parametrize(
    "stamps",
    [
        np.cumsum(np.random.default_rng(0).uniform(0.5, 1.5, 200)).round(2),
        (np.arange(200) / 100 + np.random.default_rng(0).normal(0, 2e-4, 200)).round(4),
        np.delete(np.arange(400), 200) / 100,
        np.geomspace(1e-5, 1e5, 50),
        np.array([0, 2, 5, 7, 10, 12]),
        np.array([0, 5, 11, 15, 21]),
    ],
    ids=["random", "jitter", "one row dropped", "logarithmic", "a few days", "a few more"],
)
def test_uneven_stamps_stay_as_they_are(times, stamps):
    assert_array_equal(times(stamps), stamps)


def test_reading_leaves_the_warning_filters_alone(times, monkeypatch):
    """They belong to the whole process, so to change them is not safe on threads."""
    times([0, 1])
    with monkeypatch.context() as patch:
        patch.delattr(warnings, "catch_warnings")
        assert_array_equal(times(["2024-03-14T10:00:00", "2024-03-14T10:00:01"]), [0, 1])


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("t1,x,t2,y", "{fast},{x},{slow},{y}"),
        ("Time (ms),x,Time (s),y", "{ms},{x},{slow},{y}"),
        ("x,Time,y,Time.1", "{x},{fast},{y},{slow}"),
        ("t1,t2,x1,y2", "{fast},{slow},{x},{y}"),
        ("Force time,x,Speed time,y", "{fast},{x},{slow},{y}"),
    ],
)
def test_each_signal_has_the_clock_beside_it(load, header, row):
    text = "\n".join([header, *(row.format(fast=n / 4, ms=250 * n, slow=n / 2, x=-n, y=n % 3) for n in range(6))])
    assert_array_equal(load(text).recording.t, np.arange(6) / 2)
    x, y = (name for name in header.split(",") if name[0] in "xy")
    both = load(text, measured=[x, y]).recording
    assert_array_equal(both.t, [0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5])
    assert_array_equal(both.measured[y], [0, np.nan, 1, np.nan, 2, np.nan, 0, 1, 2])


@pytest.mark.parametrize(("heading", "unit"), [("t", None), ("Time (ms)", "second"), ("Day", "day")])
def test_the_recording_knows_its_unit(load, heading, unit):
    assert load(f"{heading},y\n0,1\n1,2\n").recording.time_unit == unit
