import numpy as np
import pytest

import echolens
from echolens.dynamics.flow import Drive


def test_terms_may_be_defined_in_any_order():
    system = echolens.Equations(
        equations={"x": "b + push"}, define={"b": "2 * a", "a": "k * x + t"}, parameters={"k": 3}, inputs=["push"]
    )
    assert system.rhs(1.0, np.array([2.0]), np.array([0.5]), system.values) == [14.5]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"equations": {"x": "a"}, "define": {"a": "b", "b": "a"}}, "circle"),
        ({"equations": {"x": "1"}, "parameters": {"x": 1}}, "both a state and a parameter"),
        ({"equations": {"t": "1"}}, "already has a meaning"),
        ({"equations": {"x y": "1"}}, "cannot name a state"),
        ({"equations": {"x": "1"}, "initial": {"X": 1}}, "Did you mean 'x'"),
        ({"equations": {"x": "1"}, "sensors": {"r": "y"}}, "Unknown name 'y'"),
        ({"equations": {"x": "k"}, "parameters": {"k": {"guess": -1, "min": 0}}}, "outside"),
        ({"equations": {f"x{k}": "0" for k in range(1001)}}, "1 to 1000 states"),
    ],
)
def test_a_faulty_system_is_refused(settings, cause):
    with pytest.raises(echolens.InputError, match=cause):
        echolens.Equations(**settings)


@pytest.mark.parametrize(
    ("settings", "cause", "key"),
    [
        ({"tables": {"f": {"x": [0, 2, 1], "y": [0, 1, 2]}}}, "1 follows 2. Sort", ("tables", "f", "x")),
        ({"tables": {"f": {"x": [0, 2], "y": [0]}}}, "2 values and y has 1", ("tables", "f")),
        ({"tables": {"sin": {"x": [0, 2], "y": [0, 1]}}}, "is a function", ("tables", "sin")),
        ({"tables": {"f": {"file": "absent.csv"}}}, "no file absent.csv", ("tables", "f", "file")),
        ({"events": [{"at": 1, "add": {"X": 1}}]}, "Did you mean 'x'", ("events", 0, "add", "X")),
        ({"events": [{"at": 1}]}, "Give `add` or `set`", ("events", 0)),
        ({"events": [{"at": "x", "set": {"x": 1}}]}, "x changes in time", ("events", 0, "at")),
        ({"initial": {"x": "k * t"}}, "t changes in time", ("initial", "x")),
        ({"initial": {"x": -1}, "bounds": {"x": {"min": 0}}}, "outside the state's bounds", ("initial", "x")),
        ({"bounds": {"k": {"min": 0}}}, "Unknown state 'k'", ("bounds", "k")),
        ({"bounds": {"x": {"min": 1, "max": 0}}}, "must be below max", ("bounds", "x")),
        ({"model_error": {"y": 0}}, "Unknown state 'y'", ("model_error", "y")),
        ({"model_error": -1}, "0 or more, or auto", ("model_error",)),
        ({"model_error": {"x": "none"}}, "0 or more, or auto", ("model_error", "x")),
        ({"derived": {"k": "1"}}, "already a parameter", ("derived", "k")),
        ({"derived": {"rate": "k * x"}}, "x changes in time", ("derived", "rate")),
        ({"sensors": {"z": "u(2 * t)"}}, r"u\(t - lag\)", ("sensors", "z")),
        ({"sensors": {"z": "u(t - x)"}}, "The delay of u may use only", ("sensors", "z")),
        ({"sensors": {"z": "x(t - 1)"}}, "Only an input", ("sensors", "z")),
        ({"parameters": {"k": {"min": 0}}}, "'guess' is required", ("parameters", "k")),
        ({"parameters": {"k": {"prior": {"mean": 1, "sd": 0}}}}, "greater than 0", ("parameters", "k", "prior", "sd")),
    ],
)
def test_a_faulty_key_is_named(settings, cause, key):
    with pytest.raises(echolens.InputError, match=cause) as refusal:
        echolens.Equations(**{"equations": {"x": "-k * x"}, "parameters": {"k": 1}, "inputs": ["u"]} | settings)
    assert refusal.value.key == key


@pytest.mark.parametrize(
    ("given", "guess"),
    [({"min": 0.01, "max": 100}, 1), ({"min": 0, "max": 3}, 1.5), ({"min": 0, "prior": {"mean": 4, "sd": 1}}, 4)],
)
def test_a_guess_may_be_left_out(given, guess):
    assert echolens.Equations(equations={"x": "k"}, parameters={"k": given}).values == {"k": pytest.approx(guess)}


def test_starts_and_derived_values_broadcast_over_members_and_runs():
    system = echolens.Equations(
        equations={"gut": "0", "C": "0", "D": "0"},
        define={"share": "dose / V"},
        parameters={"V": 2, "k": 3},
        conditions=["dose"],
        initial={"gut": "share", "C": {"guess": 5}, "D": 0},
        derived={"half_life": "log(2) / k"},
        bounds={"C": {"min": 0}},
        model_error={"gut": 0, "D": 0.5},
    )
    values, doses = np.array([[[2.0, 3.0]], [[4.0, 1.0]]]), {"dose": np.array([8.0, 16.0, 4.0])}
    starts = system.initial_states(values, doses)
    np.testing.assert_array_equal(starts[..., 0], [[4, 8, 2], [2, 4, 1]])
    np.testing.assert_array_equal(starts[1, 2], [1, np.nan, 0])
    np.testing.assert_allclose(system.derived_values(values, {})["half_life"], np.log(2) / [[3], [1]])
    np.testing.assert_array_equal(system.state_bounds[:, 1], [0, np.inf])
    np.testing.assert_array_equal(system.process_noise, [0, np.nan, 0.5])
    assert system.initial_guesses == {"C": 5}


@pytest.mark.parametrize("text", ["soc,volts\n0,3\n0.5,3.5\n", "y;note;x\r\n3,0;a;0\r\n3,5;b;0,5\r\n", "0 3\n0.5 3.5"])
def test_a_table_from_a_file_as_people_save_it(tmp_path, text):
    (tmp_path / "ocv.csv").write_text(text)
    system = echolens.Equations(equations={"x": "ocv(x)"}, tables={"ocv": {"file": tmp_path / "ocv.csv"}})
    np.testing.assert_array_equal(system.vocabulary.tables["ocv"].knots, [[0, 0.5], [3, 3.5]])


def test_an_unsorted_table_is_refused_with_its_line(tmp_path):
    (tmp_path / "ocv.csv").write_text("x,y\n0,3\n2,4\n1,3.5\n")
    with pytest.raises(echolens.InputError, match=r"ocv.csv, line 4.*1 follows 2. Sort"):
        echolens.Equations(equations={"x": "ocv(x)"}, tables={"ocv": {"file": tmp_path / "ocv.csv"}})


def test_leaving_a_table_and_an_event_outside_the_record_are_reported():
    system = echolens.Equations(
        equations={"x": "f(2 * x)"}, tables={"f": {"x": [0, 4], "y": [0, 1]}}, events=[{"at": [1, 9], "add": {"x": 1}}]
    )
    t = np.arange(4.0)
    table, event = system.remarks(Drive(t), t, t[:, None], np.zeros(0))
    assert table.startswith("2 * x reaches 6, outside the table f, which covers 0 to 4.")
    assert event.startswith("The event at t = 9 is outside the record, which runs from 0 to 3")
    assert system.remarks(Drive(3 * t), 3 * t, t[:, None] / 2, np.zeros(0)) == []
