import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echolens import InputError

T = np.arange(12) / 50
Y = [2.284, 2.201, -0.0776, 1.7446, 1.3732, 0.905, 0.4108, -1.25, 0.03, 7.0, 0.5459, 0.5419]


def rows(template, comma=False):
    text = "".join(template.format(t=t, y=y, n=n, ms=20 * n) + "\n" for n, (t, y) in enumerate(zip(T, Y, strict=True)))
    return text.replace(".", ",") if comma else text


BODY = rows("{t},{y}")
LINES = BODY.splitlines(keepends=True)
EXPORTS = {
    "semicolons": "t;y\n" + rows("{t};{y}", comma=True),
    "tabs and decimal commas": "t\ty\n" + rows("{t}\t{y}\t", comma=True),
    "blanks and decimal commas": "t y\n" + rows("{t}   {y}", comma=True),
    "quoted decimal commas": "t,y\n" + rows('"{t}"|"{y}"', comma=True).replace("|", ","),
    "bars": "| t | y |\n|---|---|\n" + rows("| {t} | {y} |"),
    "all quoted": '"t", "y"\n' + rows('"{t}", "{y}"'),
    "names with spaces": "Elapsed time    y\n" + rows("{t:8.3f} {y:10.4f}"),
    "units after blank-separated names": "t (ms) y (V)\n" + rows("{ms} {y}"),
    "blank-separated units row": "t y\nms V\n" + rows("{ms} {y}"),
    "savetxt": "# bench 2, run 7\n# t y\n" + rows("{t:.18e} {y:.18e}"),
    "savetxt with commas": "# t,y\n" + BODY,
    "Fortran": "t y\n" + rows("{t:.6E} {y:.6E}").replace("E", "D"),
    "typographic minus": "t,y\n" + rows("{t},{y}").replace("-", "−"),
    "full-width digits": "t,y\n" + rows("{t},{y}").translate({c: c + 0xFEE0 for c in b"0123456789.-"}),
    "an odd mark for missing": "t,z,y\n" + rows("{t},{n},{y}").replace(",3,", ",---,"),
    "sep line": "sep=;\nt;y\n" + rows("{t};{y}"),
    "title": "Ring-down, second try\n\nt,y\n" + BODY,
    "padded title": "Ring-down,\n,\nt,y\n" + BODY,
    "metadata": "Model,DS1054\nPoints,12\n2024-03-14\n1,2\nt,y\n" + BODY,
    "metadata below the header": "t,y\nRange,10\n" + BODY,
    "group names": "Clock,Sensor\nt,y\n" + BODY,
    "units row": "Time,y\n(ms),(mV)\n\n" + rows("{ms},{y}"),
    "unknown units": "Time,y\nms,furlongs\n" + rows("{ms},{y}"),
    "unit in the name": "time_us,y\n" + rows("{ms}000,{y}"),
    "micro sign": "Zeit [µs];y\n" + rows("{ms}000;{y}"),
    "thousands": "t (µs),y\n" + "".join(f'"{20_000 * n:,}",{y}\n' for n, y in enumerate(Y)),
    "German thousands": "t (µs);y\n"
    + "".join(f"{20_000 * n:_};{y}\n" for n, y in enumerate(Y)).replace(".", ",").replace("_", "."),
    "pandas index": ",t,y\n" + rows("{n},{t},{y}"),
    "R row names": '"t","y"\n' + rows('"{n}",{t},{y}'),
    "sample number first": "Sample,Time (s),y\n" + rows("{n},{t},{y}"),
    "time last": "y,t\n" + rows("{y},{t}"),
    "speed first": "y (m/s),t\n" + rows("{y},{t}"),
    "label first": "run,t,y\n" + rows("A,{t},{y}"),
    "label last": "t,y,state\n" + rows('{t},{y},"on, armed"'),
    "empty comments": "t,y,Comment\n" + rows("{t},{y},"),
    "a remark beside one row": "t,y\n" + BODY.replace("0.905", "0.905,door opened"),
    "comments among the rows": "t,y\n" + "".join([*LINES[:2], "# 1,5\n", "\n", "paused\n", *LINES[2:]]),
    "repeated header": "t,y\n" + "".join([*LINES[:2], "t,y\n", *LINES[2:]]),
    "footer": "t,y\n" + BODY + ",\nTotal,15.3\n12 rows exported\n",
    "end-of-file byte": "t,y\n" + BODY + "\x1a",
    "unwritten end of a logger's file": "t,y\n" + BODY + "\0" * 40,
    "double line ends": ("t,y\n" + BODY).replace("\n", "\r\r\n"),
    "old Mac line ends": ("t,y\n" + BODY).replace("\n", "\r"),
    "whole lines in quotes": '"t,y"\n' + rows('"{t},{y}"'),
    "header with a line break": '"Time\n(ms)","y\n(V)"\n' + rows("{ms},{y}"),
    "Campbell logger": '"TOA5","hut","CR1000"\n"TIMESTAMP","RECORD","y"\n"TS","RN","mV"\n"","","Smp"\n'
    + rows('"2024-03-14 09:00:{t:05.2f}",{n},{y}'),
    "Rigol": "X,y,Start,Increment,\nSequence,Volt,0.0e+00,2.0e-02\n" + rows("{n},{y},"),
    "date and clock apart": "Date;Time;y\n" + rows("14/03/2024;09:00:{t:05.2f};{y}", comma=True),
    "blank-separated stamps": "time y\n" + rows("2024-03-14 09:00:{t:05.2f} {y}"),
    "blank-separated date and clock": "date time y\n" + rows("2024-03-14 09:00:{t:05.2f} {y}"),
    "a heading over two rows": "Time (ms),Probe,,,\n,a,b,c,y\n" + rows("{ms},1,2,3,{y}"),
    "a unit under a heading for two": "Time,Probe,\n(ms),x,y\n" + rows("{ms},1,{y}"),
    "Boolean cells": "t,armed,y\n" + rows("{t},TRUE,{y}"),
    "a second clock last": "t,y,timestamp\n" + rows("{t},{y},1700000{ms:03d}"),
    "a counter and durations": "n,time,y\n" + rows("{n},0 days 00:00:{t:05.2f},{y}"),
    "dates at midnight beside the clock": "Date,Time,y\n" + rows("2024-03-14 00:00:00,09:00:{t:05.2f},{y}"),
    "date and clock far apart": "Date,Rig,Time,y\n" + rows("2024-03-14,A,09:00:{t:05.2f},{y}"),
    "the day beside the seconds": "Date,t,y\n" + rows("2024-03-14,{t},{y}"),
    "a row logged twice": "t,y\n" + "".join([*LINES[:5], *LINES[4:]]),
    "Unix seconds": "t,y\n" + "".join(f"{1.7e9 + t:.2f},{y}\n" for t, y in zip(T, Y, strict=True)),
    "Unix nanoseconds": "t,y\n" + rows("1700000000{ms:03d}000000,{y}"),
}


@pytest.mark.parametrize("habit", EXPORTS)
@pytest.mark.parametrize("options", [{}, {"measured": [" Y"]}], ids=["default", "named"])
def test_an_export_reads_as_the_clean_file(load, habit, options):
    recording = load(EXPORTS[habit], **options).recording
    assert_allclose(recording.t, T, atol=1e-14)
    assert_array_equal(*recording.measured.values(), Y)


@pytest.mark.parametrize("habit", EXPORTS)
def test_the_quick_path_for_long_files_agrees(load, habit, monkeypatch):
    slow = load(EXPORTS[habit])
    monkeypatch.setattr("echolens.reading.text.QUICK_FROM", 0)
    quick = load(EXPORTS[habit])
    assert quick.description == slow.description
    assert_array_equal(quick.recording.to_frame(), slow.recording.to_frame())


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "% bench 2\n% run 7\n" + rows("  {t:.8e}  {y:.8e}"),
        "Rate,50\n" + BODY,
        "Ring-down of the beam\n" + rows("{t} {y}"),
        "0,1\n" + BODY,
        "x-axis,1\nsecond,Volt\n" + BODY,
        "Record Length,12,,0,2.284\nSample Interval,0.02,,0.02,2.201\n" + "".join(f",,,{x}" for x in LINES[2:]),
    ],
)
def test_no_sample_is_lost_or_added_where_the_names_are_missing_or_numbers(load, text):
    assert_array_equal(*load(text).recording.measured.values(), Y)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings(load, encoding):
    text = "Durée (µs);Déplacement (°)\n" + rows("{ms}000;{y}", comma=True)
    recording = load(text.encode(encoding)).recording
    assert list(recording.measured) == ["Déplacement (°)"]
    assert recording.dt == pytest.approx(0.02)


@pytest.mark.parametrize("others", ["Δx,Δy", "x,y", "Ω,θ (°)", "x,−y"])
def test_valid_utf_8_is_never_taken_for_another_encoding(load, others):
    assert load(f"Time (μs),{others}\n" + rows("{ms}000,{n},{y}")).recording.dt == pytest.approx(0.02)


def test_text_without_a_byte_order_mark_asks_for_its_encoding(load):
    with pytest.raises(InputError, match="name its `encoding`"):
        load(("t,y\n" + BODY).encode("utf-16-le"))


def test_a_boolean_column_is_an_input(load):
    recording = load("t,valve,y\n0,FALSE,1\n1,True,2\n2,,3\n", inputs=["valve"]).recording
    assert_array_equal(recording.inputs["valve"], [0, 1, np.nan])


def test_another_encoding_is_named(load):
    assert list(load(("t,Угол\n" + BODY).encode("cp1251"), encoding="cp1251").recording.measured) == ["Угол"]
    with pytest.raises(InputError, match="encoding"):
        load(BODY, encoding="klingon")


@pytest.mark.parametrize("cell", ["", " NaN", "#N/A", "#DIV/0!", "n/a", "-", "-inf", "9.9E37", "-1.#IND", "-nan(ind)"])
@pytest.mark.parametrize("row", [0, 5, 11])
def test_a_missing_sample_keeps_its_place(load, cell, row):
    lines = [f"{t},{cell if at == row else y}\n" for at, (t, y) in enumerate(zip(T, Y, strict=True))]
    assert_array_equal(load("t,y\n" + "".join(lines)).recording.measured["y"], [*Y[:row], np.nan, *Y[row + 1 :]])


@pytest.mark.parametrize("names", [("", ""), ("t,", "y,")])
def test_a_line_for_each_signal(load, names):
    t = np.arange(50) / 4
    text = "".join(f"{name}{','.join(map(str, values))}\n" for name, values in zip(names, (t, -t), strict=True))
    assert_array_equal(load(text).recording.to_frame(), np.c_[t, -t])


def test_a_single_column(load):
    assert_array_equal(load("y\n2,5\n2,3\n-1,5\n", dt=0.1).recording.measured["y"], [2.5, 2.3, -1.5])
    assert_array_equal(*load("Counts\n1,5\n2,3\n3,5\n").recording.measured.values(), [5, 3, 5])
    assert_array_equal(load("y\n" + rows("{y}", comma=True), dt=0.1).recording.measured["y"], Y)
    assert_array_equal(load('y\n1\n2\n""\n4\n5\n\n', dt=0.1).recording.measured["y"], [1, 2, np.nan, 4, 5])
    assert_array_equal(load("y\n\n1\n\n2\n\n3\n\n", dt=0.1).recording.measured["y"], [1, 2, 3])


def test_an_empty_row_keeps_its_place_where_there_is_no_time_column(load):
    assert_array_equal(load("u,y\n1,2\n,\n3,4\n5,6\n", dt=1).recording.measured["y"], [2, np.nan, 4, 6])


def test_a_comma_that_could_mark_thousands_is_asked_about(load):
    text = 't,y\n0,"1,250"\n1,980\n2,"1,300"\n'
    with pytest.raises(InputError, match=r"line 2.*'1,250' reads two ways.*`decimal`"):
        load(text)
    assert_array_equal(load(text, decimal=".").recording.measured["y"], [1250, 980, 1300])
    assert_array_equal(load(text, decimal=",").recording.measured["y"], [1.25, 980, 1.3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("t,y\n", "no rows of numbers"),
        ("t,y\n0,1\n", "fewer than two"),
        ("t,y\n0,\n1,\n2,\n", "'y' is empty"),
        ("t,y\n" + BODY.replace("0.905", "OVER"), "line 7, column 'y': 'OVER' is not a number"),
        ("t,y\n" + BODY.replace("2.284", "2.284 V"), "line 2, column 'y'"),
        ("t,x,y\n" + rows("{t},{n},{y} V"), "line 2, column 'y'"),
        ("t,x,y\n" + rows("{t} s,{n},{y}"), "line 2, column 't'"),
        ("t\n" + rows("{t}"), "no column left for a signal"),
        ("timestamp,y\n45360.25,1\n45360.5,2\n", "as seconds or as a spreadsheet's day number"),
        ("t,y\nabout " + BODY, "line 2, column 't'"),
        ("t,y\n" + BODY.replace("0.905", "0,905"), "line 7: there are 3 cells for 2 columns"),
        ("t,y\n" + rows("{t:.2f},{y}", comma=True), "line 2: there are 4 cells for 2 columns"),
        ("t;y\n0;1.250\n1;980\n2;1.300\n", "line 2.*reads two ways"),
        ("# note\nn,y\n0,1\n\n1,2\n1,3\n", "line 6, column 'n': Time repeats at 1"),
        ("t,y\n" + BODY + BODY, "line 14, column 't': Time runs backwards, from 0.22 to 0.0"),
    ],
)
def test_a_fault_is_named_with_its_line(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)


def test_a_long_file_with_long_metadata_gaps_and_a_fault_near_its_end(load):
    lines = [
        *(f"Setting {n},{n}" for n in range(700)),
        "t,y",
        *(f"{n / 100},{'' if n % 1000 == 3 else n}" for n in range(30_000)),
    ]
    y = load("\n".join(lines)).recording.measured["y"]
    assert_array_equal(y, np.where(np.arange(30_000) % 1000 == 3, np.nan, np.arange(30_000)))
    lines[5000:5000] = ["", "# paused", "t,y"]
    with pytest.raises(InputError, match="line 30705"):
        load("\n".join([*lines, "1,1"]))


@given(
    values=st.lists(st.floats(-1e6, 1e6), min_size=3, max_size=30),
    marks=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", " ,", "|."]),
    spelling=st.sampled_from(["", ".17e", "+.17g"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    above=st.lists(st.sampled_from(["", "# rig 3", "Export of 14 March", "Gain: 20"]), max_size=3),
)
@settings(max_examples=200)
def test_any_numbers_in_any_dialect_come_back_exactly(load, values, marks, spelling, ending, above):
    separator, mark = marks
    lines = [f"{n / 4}{separator}{value:{spelling}}".replace(".", mark) for n, value in enumerate(values)]
    recording = load(ending.join([*above, f"t{separator}y", *lines])).recording
    assert_array_equal(recording.measured["y"], values)
    assert_array_equal(recording.t, np.arange(len(values)) / 4)


PIECES = [*'0123456789.,;\t "-e:/#ty', "\n", "\n", "\n0,1", "\n1,2", "nan", "2024-01-02", "12:30:01", "1e999"]


@given(st.lists(st.sampled_from(PIECES), max_size=40).map("".join) | st.binary(max_size=60))
@settings(max_examples=400)
def test_any_content_gives_a_recording_or_a_message(load, content):
    try:
        assert len(load(content).recording) >= 2
    except InputError as error:
        assert str(error)


def test_a_full_width_number_is_no_heading(load):
    assert_array_equal(*load("１．５\n2.5\n3.5\n").recording.measured.values(), [1.5, 2.5, 3.5])
