import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from echolens import InputError, Recording
from echolens.experiments.data import Data, Records

NAN = np.nan
WIDE = pd.DataFrame(
    [
        ["A", 4, 0, 1, 10, 0.5], ["A", 4, 0, 1, 11, 0.6], ["A", 4, 2, 3, 7, NAN], ["A", 4, 5, 3, 4, 2.5],
        ["B", 8, 1, 0, 20, NAN], ["B", 8, 3, 2, 15, NAN],
        ["C", 2, 24, 0, NAN, 1.5],
    ],
    columns=["subject", "dose", "t", "pump", "parent", "product"],
)  # fmt: skip
LONG = WIDE.melt(["subject", "dose", "t", "pump"], var_name="name").dropna()
KEYS = {"measured": ["parent", "product"], "inputs": ["pump"], "noise": {"parent": "lognormal", "pump": 0.1}}
IN_ONE_TABLE = KEYS | {"run": "subject", "conditions": ["dose"]}
NAMES_AND_VALUES = {"names": "name", "values": "value"}


def contents(runs):
    """All that a fit sees, whatever the order of the runs and of the replicates."""
    return {
        run.label: (
            run.t.tolist(),
            {
                name: sorted(zip(run.t, np.nan_to_num(y, nan=-1), strict=True))
                for name, y in (run.measured | run.inputs).items()
            },
            (run.conditions, run.noise, run.distributions),
        )
        for run in runs
    }


def study(folder, **keys):
    return Records.load(Data.parse(keys), None, 0, lambda name: folder / name)


def test_a_column_splits_a_table_into_runs():
    a, b, c = Recording.from_frame(WIDE, **IN_ONE_TABLE, hold={"pump": "next"}, outliers="keep")
    assert_array_equal(a.to_frame(), WIDE[:4][["t", "parent", "product", "pump"]])
    assert (a.hold, a.outliers, a.distributions) == ({"pump": "next"}, "keep", {"parent": "lognormal"})
    assert (b.label, b.conditions, list(b.measured)) == ("B", {"dose": 8}, ["parent"])
    assert (len(c), list(c.measured), c.distributions) == (1, ["product"], {})


@given(st.permutations(range(len(LONG))))
def test_a_long_table_in_any_order_is_the_wide_one(order):
    runs = Recording.from_frame(LONG.iloc[order], **IN_ONE_TABLE, long=NAMES_AND_VALUES)
    assert contents(runs) == contents(Recording.from_frame(WIDE, **IN_ONE_TABLE))


def test_several_files_are_the_wide_table(tmp_path):
    for subject, rows in WIDE.groupby("subject"):
        rows.drop(columns=["subject", "dose"]).dropna(axis=1, how="all").to_csv(
            tmp_path / f"{subject}.csv", index=False
        )
    files = ["A.csv", {"file": "B.csv", "conditions": {"dose": 8}}, {"file": "C.csv", "conditions": {"dose": 2}}]
    records = study(tmp_path, file=files, conditions={"dose": 4}, **KEYS)
    assert contents(records.recordings) == contents(Recording.from_frame(WIDE, **IN_ONE_TABLE))
    assert_array_equal(records.measured["product"], WIDE["product"])
    assert "Not in this file: product" in records.descriptions[1]
    with pytest.raises(InputError, match="Did you mean 'product'"):
        study(tmp_path, file=["A.csv", "B.csv"], measured=["parent", "prodct"])
    with pytest.raises(InputError, match=r"A\.csv has no condition 'dose'"):
        study(tmp_path, file=files)


def test_validation_keeps_what_still_applies():
    data = Data.parse({"file": [{"file": "a.csv", "conditions": {"dose": 1}}], **KEYS, "hold": {"pump": "next"}})
    changed = data.overridden({"file": "b.csv", "conditions": {"dose": 2}, "measured": ["product"]})
    assert (changed.entries, changed.noise, changed.hold) == ([("b.csv", {"dose": 2})], {"pump": 0.1}, {"pump": "next"})
    assert Data.parse(data.filled()) == data
    with pytest.raises(InputError, match="need the condition 'dose'"):
        data.overridden({"file": "b.csv"})


def test_a_long_table_may_name_inputs_conditions_and_other_things(load):
    text = "t,name,value,sd\n0,u,0,\n0,u,5,\n0,y,1,0.1\n0,dose,3,\n1,state,on,\n2,y,2,0.2\n2,y,3,0.3\n2,u,5,\n"
    keys = {"measured": ["y"], "inputs": ["u"], "conditions": ["dose"], "noise": {"y": {"column": "sd"}}}
    loaded = load(text, long=NAMES_AND_VALUES, **keys)
    assert_array_equal(loaded.recording.to_frame(), [[0, 1, 0], [0, NAN, 5], [2, 2, 5], [2, 3, 5]])
    assert_array_equal(loaded.recording.deviations["y"], [0.1, NAN, 0.2, 0.3])
    assert loaded.recording.conditions == {"dose": 3}
    assert "Not used: 'state'" in loaded.description


def test_runs_named_by_numbers_and_words_and_dated(tmp_path):
    rows = [
        f"{run},{day + start}/03/2024,{day}" for start, run in enumerate(["ctrl", *"12345"]) for day in (13, 14, 17)
    ]
    (tmp_path / "study.csv").write_text("\n".join(["pot,date,y", *rows, "Mean,16/03/2024,15"]))
    runs = Recording.read(tmp_path / "study.csv", run="pot", time_unit="day")
    assert [(run.label, run.t.tolist()) for run in runs] == [(label, [0, 1, 4]) for label in ["ctrl", *"12345"]]


@pytest.mark.parametrize(
    ("clocks", "hours"),
    [
        (["0:15:00", "24:00:00", "0:30:00", "2:00:00"], [[0.25, 24], [0.5, 2]]),
        (["23:30:00", "0:30:00", "9:00:00", "11:00:00"], [[0, 1], [0, 2]]),
    ],
    ids=["durations", "times of day"],
)
def test_durations_keep_their_zero_and_times_of_day_count_from_each_start(clocks, hours):
    frame = pd.DataFrame({"id": [1, 1, 2, 2], "time": clocks, "y": range(4)})
    assert [run.t.tolist() for run in Recording.from_frame(frame, run="id", time_unit="hour")] == hours


def test_labels_that_look_the_same_are_one_run():
    frame = pd.DataFrame({"pot": ["é 1", "e\u0301  1", "é\xa0１ ", "É 1", "É 1"], "t": range(5), "y": range(5)})
    assert [len(run) for run in Recording.from_frame(frame, run="pot")] == [3, 2]


def test_two_columns_may_name_a_run_and_a_window_cuts_each():
    runs = Recording.from_frame(WIDE, run=["subject", "dose"], measured=["parent"], window=[1, 4])
    assert [(run.label, run.t.tolist()) for run in runs] == [("A 4", [2]), ("B 8", [1, 3])]


@pytest.mark.parametrize(
    ("rows", "keys", "message", "key"),
    [
        (
            "A,0,1,5\nA,1,2,4",
            {"conditions": ["u"]},
            "line 3, column 'u'.*from 1 to 2 within the run 'A'.*`inputs`",
            "conditions",
        ),
        ("A,0,,5\nB,1,2,4", {"conditions": ["u"]}, "line 2.*no value in the run 'A'", "conditions"),
        ("A,0,1,5\nA,1,1,4.5", {"noise": {"y": "poisson"}}, "line 3, column 'y': 4.5 is not a count.*Give", "noise"),
        ("A,0,1,-5\nA,1,1,4", {"noise": {"y": "poisson"}}, "line 2, column 'y': -5 is not a count", "noise"),
        ("A,1,1,5\nA,0,1,0", {"noise": {"y": "lognormal"}}, "line 3, column 'y': 0 is not positive.*Leave", "noise"),
        ("A,0,1,5\nA,1,,4", {"noise": {"y": {"column": "u"}}}, "line 3.*no positive standard deviation", "noise"),
        ("A,0,1,5\nA,1,1,4", {"noise": {"y": "u"}}, "column: NAME", "noise"),
        ("A,0,1,5\nA,1,1,4", {"inputs": ["u"], "noise": {"u": "poisson"}}, "one level", "noise"),
        ("a,0,1,5\nA,1,1,4\nA,2,1,3\nA,3,1,2", {}, "line 2.*'a' is almost 'A'", "run"),
        ("A,0,1,5\n,1,1,4", {"run": None, "long": {"names": "run", "values": "y"}}, "line 3.*has no name", "long"),
        ("A,0,1,5\n,1,1,4", {}, "line 3.*belongs to no run", "run"),
        ("A,0,1,5\nA,1,1,4\nA,0,2,6", {"inputs": ["u"]}, "line 4.*both 1 and 2", "inputs"),
        ("A,0,1,5\nB,0,,4", {"inputs": ["u"]}, "'u' is empty in the run 'B'", "inputs"),
        ("A,0,1,5\nA,1,1,4\nB,0,1,6", {"run": None}, "line 4.*backwards.*`run`", "time"),
    ],
)
def test_a_fault_is_named_with_its_line_and_key(load, rows, keys, message, key):
    with pytest.raises(InputError, match=message) as caught:
        load(f"run,t,u,y\n{rows}\n", **{"run": "run"} | keys)
    assert caught.value.key[0] == key


def test_a_column_of_runs_is_not_taken_for_time(load):
    with pytest.raises(InputError, match="column 'Time': Time runs backwards"):
        load("Subject,Time,y\n" + "".join(f"{n // 3},{n % 3},{n}\n" for n in range(12)))


@pytest.mark.parametrize(("heading", "labels"), [("name", ["parent", "m1"]), ("Subject", [7, 9]), ("dose", [2.5, 5])])
def test_interleaved_runs_or_signals_are_not_taken_for_replicates(load, heading, labels):
    body = "".join(f"{t},{label},{t + at}.5\n" for t in (0, 1, 3, 7) for at, label in enumerate(labels))
    with pytest.raises(InputError, match=f"line 3.*'{heading}' tells such rows apart.*`run`.*`long`"):
        load(f"t,{heading},y\n{body}")
    assert len(load(f"t,replicate,y\n{body}").recording) == 8


def test_a_repeated_time_in_an_input_is_a_step(load):
    loaded = load("t,u,y\n0,0,20\n0,50,20\n1,50,21\n", inputs=["u"])
    assert_array_equal(loaded.recording.inputs["u"], [0, 50, 50])
    assert "An input steps" in loaded.description


def test_equal_rows_count_among_replicates_and_are_copies_elsewhere(load):
    assert len(load("t,y\n0,0\n0,0\n1,4\n1,5\n").recording) == 4
    copied = load("t,y\n0,0\n0,0\n1,4\n2,5\n")
    assert len(copied.recording) == 3
    assert "Skipped 1 row that only repeated" in copied.description
    assert len(load("t,y\n0,0\n0,0\n1,4\n2,5\n", replicates=True).recording) == 4


@pytest.mark.parametrize("rate", [15, 20, 50, 400])
def test_a_coarse_clock_is_not_taken_for_replicates(load, rate):
    t = np.arange(400) / rate
    y = np.cos(6 * t) + 0.02 * np.random.default_rng(rate).normal(size=400)
    text = "t,y\n" + "".join(f"{stamp:.1f},{value}\n" for stamp, value in zip(t, y, strict=True))
    with pytest.raises(InputError, match=r"line \d+, column 't': Time repeats.*too few digits.*`dt`"):
        load(text)
    assert_allclose(load(text, dt=1 / rate).recording.t, t)
    assert len(load(text, replicates=True).recording) == 400


@given(seed=st.integers(0, 10**6), each=st.integers(2, 6), times=st.integers(3, 100))
def test_replicates_on_an_even_grid_are_not_taken_for_a_coarse_clock(seed, each, times):
    t = np.repeat(np.arange(times), each)
    y = np.exp(-3 * t / times) + 0.02 * np.random.default_rng(seed).normal(size=len(t))
    assert len(Recording.from_frame(pd.DataFrame({"t": t, "y": y}))) == len(t)
