"""Records are made with SciPy, from equations that the search is not told."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

import echolens
from echolens import Equations, InputError, Recording

LINEAR = {"equations": {"x": "v", "v": "-k * x - c * v"}, "parameters": {"k": {"guess": 5}, "c": {"guess": 0.1}}}


def solved(rates, start, end, samples=300):
    t = np.linspace(0, end, samples)
    return t, solve_ivp(rates, (0, end), start, "DOP853", t, rtol=1e-10, atol=1e-10).y


def noisy(y, level=0.02, seed=0):
    return y + level * y.std() * np.random.default_rng(seed).standard_normal(len(y))


def spring(force, start=1.5, seed=0):
    """Its position alone."""
    t, (x, _) = solved(lambda _, y: [y[1], -4 * y[0] + force(*y)], [start, 0], 15)
    return Recording(t, {"x": noisy(x, seed=seed)})


def predation(time=1.0, size=1.0):
    t, (x, y) = solved(lambda _, y: [y[0] * (1 - 0.5 * y[1]), y[1] * (0.3 * y[0] - 0.8)], [6, 1], 20)
    return Recording(time * t, {"x": size * noisy(x), "y": noisy(y, seed=1) / size})


def named(found):
    return {(each.state, each.term) for each in found.terms}


def test_whole_equations_with_intervals_that_hold_the_truth():
    found, truth = echolens.discover(predation()), {"x x": 1, "x x * y": -0.5, "y x * y": 0.3, "y y": -0.8}
    assert found.verdict == "ok"
    estimates = {f"{each.state} {each.term}": each.coefficient for each in found.terms}
    assert estimates.keys() == truth.keys()
    assert all(abs(each.value - truth[key]) < each.high - each.low < 0.02 for key, each in estimates.items())
    assert Equations(equations=found.equations).states == ("x", "y")


def test_units_change_nothing():
    usual, other = (echolens.discover(predation(*units)) for units in [(1e-3, 1e4), (1e5, 1e-6)])
    assert [(each.state, each.term) for each in usual.terms] == [(each.state, each.term) for each in other.terms]
    assert [each.log_evidence for each in usual.terms] == pytest.approx(
        [each.log_evidence for each in other.terms], 0.02
    )


def test_a_missing_term_with_a_hidden_state_in_runs_with_gaps():
    first, second = (spring(lambda x, v: -0.2 * v - 3 * x**3, start, seed) for seed, start in enumerate([1.5, -0.7]))
    gappy = first.replace(measured={"x": np.where(np.arange(300) % 100 < 90, first.measured["x"], np.nan)})
    found = echolens.discover([gappy, second], Equations(**LINEAR))
    assert (found.verdict, named(found)) == ("ok", {("v", "x**3")})
    assert found.terms[0].coefficient.value == pytest.approx(-3, rel=0.03)


def test_nothing_is_added_to_whole_equations_and_an_idle_term_is_struck():
    equations, parameters = {"x": "v", "v": "-k * x - c * v + b * x**2"}, LINEAR["parameters"] | {"b": {"guess": 0.1}}
    found = echolens.discover(spring(lambda x, v: -0.2 * v), Equations(equations=equations, parameters=parameters))
    assert (found.verdict, found.terms, found.unneeded) == ("ok", (), (("v", "b * x**2"),))
    assert set(found.system.unknowns) == {"k", "c"}


def test_a_truth_outside_the_candidates_is_flagged_until_it_is_offered():
    t, (x,) = solved(lambda t, y: np.cos(3 * t) - y, [2], 10)
    recording = Recording(t, {"x": noisy(x)})
    assert echolens.discover(recording).verdict == "poor_fit"
    found = echolens.discover(recording, terms=["cos(3 * t)", "t - 1"])
    assert (found.verdict, named(found)) == ("ok", {("x", "x"), ("x", "cos(3 * t)")})


def test_terms_that_only_add_up_to_another_function_are_not_ok():
    t, (x, v) = solved(lambda _, y: [y[1], 1 - np.exp(y[0]) - 0.1 * y[1]], [2, 0], 60, 600)
    recording = Recording(t, {"x": noisy(x), "v": noisy(v, seed=1)})
    assert echolens.discover(recording).verdict != "ok"


def test_glitches_in_a_coarse_record_are_left_out():
    recording = predation().take(slice(None, None, 2))
    spiked = {name: y + 30 * (np.arange(150) % 40 == 17) for name, y in recording.measured.items()}
    found = echolens.discover(recording.replace(measured=spiked))
    assert (found.verdict, len(found.terms), found.fit.outliers) == ("ok", 4, {"x": 4, "y": 4})


def test_terms_that_the_record_cannot_tell_apart_are_rivals():
    t = np.linspace(0, 1, 50)
    found = echolens.discover(Recording(t, {"x": noisy(np.exp(-0.1 * t), 0.2)}))
    assert found.verdict == "not_identifiable"
    assert {"x", "x**2"} <= {found.terms[0].term, *(term["term"] for rival in found.rivals for term in rival.terms)}


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        ("abcdefghij", {}, "candidates, and the limit is 2,000"),
        (["Angle (rad)"], {}, "Give it a short name"),
        ("x", {"terms": ["sqrt(q)"]}, "q"),
        ("x", {"terms": ["x +"]}, "In the candidate"),
        ("x", {"terms": "x"}, "list"),
        ("x", {"system": "lorenz"}, "Give a system"),
        ("x", {"hidden": -1}, "hidden"),
        ("x", {"hidden": 1, "system": Equations(**LINEAR)}, "names its own states"),
    ],
)
def test_bad_input_is_refused(names, options, message):
    with pytest.raises(InputError, match=message):
        echolens.discover(Recording(np.arange(50), dict.fromkeys(names, np.sin(np.arange(50)))), **options)


def test_the_command_takes_every_column_and_writes_an_experiment_that_fits(command, tmp_path):
    frame, out = predation().to_frame(), tmp_path / "out"
    frame.set_axis(["Time (s)", "Prey (k)", "Lynx count"], axis=1).to_csv(tmp_path / "a.csv", index=False)
    done = command("discover", tmp_path / "a.csv", "--out", out)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Prey * Lynx_count" in done.stdout
    assert "could not be" not in (out / "report.html").read_text("utf-8")
    again = echolens.run(out / "discovered.yaml", overrides={"reconstruct.reservoir": None})
    assert again.verdict == "ok"
    assert sorted(again["reconstruct"].values.values()) == pytest.approx([-0.8, -0.5, 0.3, 1], rel=0.02)


@pytest.mark.slow
def test_dry_friction_and_an_input_through_a_sensor():
    def rates(t, y):
        return [y[1], 3 * np.sin(1.3 * t) - 4 * y[0] - 0.2 * y[1] - 0.4 * np.tanh(y[1] / 0.05)]

    t, (x, _) = solved(rates, [1.5, 0], 20, 600)
    system = Equations(**LINEAR, inputs=["u"], sensors={"volts": "2 * x + 1"})
    found = echolens.discover(Recording(t, {"volts": noisy(2 * x + 1, 0.005)}, {"u": np.sin(1.3 * t)}), system)
    assert {each.term[:6]: each.coefficient.value for each in found.terms} == pytest.approx(
        {"u": 3, "tanh(v": -0.4}, rel=0.1
    )
