"""Each way of running an experiment, against SciPy: in the fit, on a further run, and in a forecast."""

from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import least_squares, minimize
from scipy.stats import t as student

import echolens
from echolens import Recording
from echolens.steps.reconstruct.free_running import free_run

slow = pytest.mark.slow

RATE = {"guess": 1, "min": 0}
DECAY = {"equations": {"x": "-k * x"}, "parameters": {"k": RATE}}
DOSED = DECAY | {"initial": {"x": "dose"}, "start_time": 0, "conditions": ["dose"]}
TIMES = np.array([0.5, 1, 2, 3, 4, 6, 8])


@pytest.fixture
def noise():
    random = np.random.default_rng(1)
    return lambda clean, sd: clean + sd * random.normal(size=np.shape(clean))


def integrate(rhs, start, t, jumps=None):
    """The states at `t`, from time zero. `jumps` holds what happens to them just after some times."""
    jumps, y, states = jumps or {}, np.array(start, float), np.tile(np.array(start, float), (len(t), 1))
    for low, high in pairwise(sorted({0, *jumps, max(*t, *jumps) + 1})):
        path = solve_ivp(rhs, (low, high), jumps.get(low, np.copy)(y), dense_output=True, rtol=1e-9, atol=1e-11)
        if (within := (low < t) & (t <= high)).any():
            states[within] = path.sol(t[within]).T
        y = path.y[:, -1]
    return states.T


def assert_recovers(found, truth, width):
    """The truth lies within three deviations or so, and the interval is narrower than `width` times it."""
    assert found.value - 1.6 * (found.value - found.low) <= truth <= found.value + 1.6 * (found.high - found.value)
    assert found.high - found.low < width * abs(truth)


def assert_predicts(fit, further, name, truth, error):
    """A further run is predicted, with deviations that are those of its samples."""
    found = free_run(fit, further)
    assert found.values[name] == pytest.approx(truth, abs=error)
    assert 0.5 < np.std((further.measured[name] - found.values[name]) / found.sd[name]) < 1.6


def assert_forecasts(fit, horizon, name, truth, error, **options):
    ahead = echolens.forecast(fit, horizon, **options)
    expected, reach = truth(ahead.t), ahead.high[name] - ahead.low[name]
    assert ahead.states[name] == pytest.approx(expected, abs=error)
    assert np.all(np.abs(ahead.states[name] - expected) <= reach + 1e-3 * error)
    return ahead


def assert_is_least_squares(found, residuals, known_noise=False):
    best = least_squares(residuals, [found.value * 1.1])
    freedom = len(best.fun) - 1
    sd = np.sqrt((1 if known_noise else 2 * best.cost / freedom) / np.sum(best.jac**2))
    assert found.value == pytest.approx(best.x[0], abs=0.05 * sd)
    width = 2 * sd * student.ppf(0.975, 1e9 if known_noise else freedom)
    assert 0.95 < (found.high - found.low) / width < 1.3  # doubt about the model may widen it


def test_each_replicate_counts(solve, noise):
    t = np.repeat(TIMES, [1, 24, 1, 12, 1, 8, 16])
    y = noise(5 * np.exp(-0.4 * t), 0.1)
    fit = solve(Recording(t, {"x": y}, conditions={"dose": 5}), echolens.Equations(**DOSED))
    assert fit.verdict == "ok"
    assert_is_least_squares(fit.parameters["k"], lambda k: 5 * np.exp(-k * t) - y)
    further = Recording(t, {"x": noise(9 * np.exp(-0.4 * t), 0.1)}, conditions={"dose": 9})
    assert_predicts(fit, further, "x", 9 * np.exp(-0.4 * t), 0.15)
    assert_forecasts(fit, 4, "x", lambda t: 5 * np.exp(-0.4 * t), 0.05)


def test_runs_of_one_row_each(solve, noise):
    t, doses = np.tile(TIMES, 2), np.repeat([4, 8], len(TIMES))
    y = noise(doses * np.exp(-0.4 * t), 0.1)
    runs = [Recording([at], {"x": [x]}, conditions={"dose": dose}) for at, x, dose in zip(t, y, doses, strict=True)]
    fit = solve(runs, echolens.Equations(**DOSED))
    assert fit.verdict == "ok"
    assert_is_least_squares(fit.parameters["k"], lambda k: doses * np.exp(-k * t) - y)
    assert free_run(fit, runs[2]).values["x"] == pytest.approx(4 * np.exp(-0.8), abs=0.1)
    assert_forecasts(fit, 4, "x", lambda t: 8 * np.exp(-0.4 * t), 0.05)


def test_a_deviation_for_each_sample(solve, noise):
    t = np.repeat(TIMES, 3)
    sd = np.resize([0.02, 0.5, 0.1, 1], len(t))
    first, second = (noise(5 * np.exp(-0.4 * t), sd) for _ in range(2))
    fit = solve(Recording(t, {"x": first}, noise={"x": sd}, conditions={"dose": 5}), echolens.Equations(**DOSED))
    assert fit.verdict == "ok"
    assert_is_least_squares(fit.parameters["k"], lambda k: (5 * np.exp(-k * t) - first) / sd, known_noise=True)
    assert_predicts(fit, fit.recordings[0].replace(measured={"x": second}), "x", 5 * np.exp(-0.4 * t), 0.05)


def test_lognormal_noise_is_least_squares_on_logarithms(solve, noise):
    t = np.repeat(2 * TIMES, 9)
    first, second = (np.exp(noise(np.log(5) - 0.4 * t, 0.2)) for _ in range(2))
    run = Recording(t, {"x": first}, noise={"x": "lognormal"}, conditions={"dose": 5})
    fit = solve(run, echolens.Equations(**DOSED))
    assert fit.verdict == "ok"
    assert_is_least_squares(fit.parameters["k"], lambda k: np.log(5 / first) - k * t)
    further = run.replace(measured={"x": second})
    assert_predicts(fit, further, "x", 5 * np.exp(-0.4 * t), 0.1)
    assert free_run(fit, further).sd["x"] == pytest.approx(0.2 * 5 * np.exp(-0.4 * t), rel=0.6)
    assert_forecasts(fit, 4, "x", lambda t: 5 * np.exp(-0.4 * t), 0.002)


def test_counts_have_poissons_likelihood(solve):
    t = np.arange(1, 41) * 0.4
    first, second = np.random.default_rng(1).poisson(30 * np.exp(-0.4 * t), (2, len(t)))
    run = Recording(t, {"x": first}, noise={"x": "poisson"}, conditions={"dose": 30})
    fit = solve(run, echolens.Equations(**DOSED))
    best = minimize(lambda k: np.sum(30 * np.exp(-k * t) + first * k * t), [1], method="Nelder-Mead").x[0]
    sd, found = np.sum(30 * np.exp(-best * t) * t**2) ** -0.5, fit.parameters["k"]
    assert fit.verdict == "ok"
    assert (found.value, found.high - found.low) == pytest.approx((best, 3.92 * sd), abs=0.2 * sd)
    assert_predicts(fit, run.replace(measured={"x": second}), "x", 30 * np.exp(-0.4 * t), 1.5)


def test_a_prior_counts_as_one_more_sample(solve, noise):
    y = noise(5 * np.exp(-0.4 * TIMES), 0.1)
    system = echolens.Equations(**DOSED | {"parameters": {"k": {"prior": {"mean": 0.42, "sd": 0.01}}}})
    fit = solve(Recording(TIMES, {"x": y}, noise={"x": 0.1}, conditions={"dose": 5}), system)
    assert fit.verdict == "ok"
    assert_is_least_squares(
        fit.parameters["k"], lambda k: np.append((5 * np.exp(-k * TIMES) - y) / 0.1, (k - 0.42) / 0.01), True
    )


def test_each_run_has_a_value_of_its_own(solve, noise):
    rates, t = [0.2, 0.35, 0.5, 0.3], np.repeat(TIMES, 2)
    runs = [Recording(t, {"x": noise(5 * np.exp(-k * t), 0.05)}, conditions={"dose": 5}) for k in rates]
    keys = {"parameters": {"k": RATE | {"per_run": True}}, "derived": {"half_life": "log(2) / k"}}
    fit = solve(runs, echolens.Equations(**DOSED | keys))
    assert fit.verdict == "ok"
    for found, k in zip(fit.per_run["k"], rates, strict=True):
        assert_recovers(found, k, 0.1)
    assert_recovers(fit.derived["half_life"], np.mean(np.log(2) / rates), 0.1)
    assert_forecasts(fit, 4, "x", lambda t: 5 * np.exp(-0.3 * t), 0.03)
    further = free_run(fit, runs[0])
    assert np.all(np.abs(further.values["x"] - runs[0].measured["x"]) < 3 * further.sd["x"])


def test_bounds_hold_for_estimates_bands_and_forecasts(solve, noise):
    t = np.linspace(0, 20, 41)
    run = Recording(t, {"x": noise(np.exp(-0.4 * t), 0.1)})
    fit = solve(run, echolens.Equations(**DECAY, bounds={"x": {"min": 0}}, model_error=0.05))
    ahead = echolens.forecast(fit, 10)
    assert fit.verdict == "ok"
    assert min(fit.states["x"].min(), fit.band("x")[0].min(), ahead.low["x"].min()) >= 0
    assert fit.states["x"] == pytest.approx(np.exp(-0.4 * t), abs=0.15)
    assert ahead.high["x"][-1] > 0.05


def test_bounds_hold_for_the_observer_a_reservoirs_forecast_and_validation(tmp_path):
    system = {"equations": {"x": "-3 * x + 3 * max(sin(t), 0) ** 2"}, "bounds": {"x": {"min": 0}}}
    reservoir = {"reservoir": {"units": 30}}
    steps = [{"reconstruct": reservoir}, {"forecast": {"horizon": 10, **reservoir}}]
    data = {"simulate": {"samples": 800, "dt": 0.1, "noise": 0.1}}
    echolens.run({"system": system, "data": data, "validation": {"window": [60, 80]}, "steps": steps}, tmp_path / "out")
    for file, column in ("observer", "x"), ("forecast", "x_low"), ("validation", "x_free_run_low"):
        assert pd.read_csv(tmp_path / "out" / f"{file}.csv")[column].min() == 0
    stream = echolens.load(tmp_path / "out" / "model.npz").stream()
    assert [stream.step({"x": -0.3})["x"] for _ in range(300)][-1] == 0


def test_a_later_window_takes_its_start_from_its_samples_where_an_input_acted_before(solve, noise):
    system = echolens.Equations(
        equations={"x": "u - k * x"}, parameters={"k": RATE}, inputs=["u"], initial={"x": 0}, start_time=0
    )
    t = np.arange(200) / 10
    x = integrate(lambda t, x: np.sin(t) - 0.4 * x, [0], t)[0]
    frame = pd.DataFrame({"t": t, "u": np.sin(t), "x": noise(x, 0.03)})
    first, later = (Recording.from_frame(frame, inputs=["u"], window=window) for window in ([0, 11], [11, 20]))
    assert_predicts(solve(first, system), later, "x", x[110:], 0.05)


@slow
def test_runs_may_measure_different_signals_at_different_temperatures(solve, noise):
    system = echolens.Equations(
        define={"k": "k20 * q10 ** ((temperature - 20) / 10)"},
        equations={"a": "-k * a", "b": "k * a - loss * b"},
        parameters={"k20": RATE, "q10": RATE, "loss": RATE, "purity": RATE},
        initial={"a": "purity * dose", "b": 0},
        start_time=0,
        conditions=["dose", "temperature"],
    )

    def run(dose, temperature, name):
        k = 0.5 * 2 ** ((temperature - 20) / 10)
        a, b = integrate(lambda t, y: [-k * y[0], k * y[0] - 0.2 * y[1]], [0.8 * dose, 0], TIMES)
        clean = {"a": a, "b": b}[name]
        return Recording(
            TIMES, {name: noise(clean, 0.03)}, conditions={"dose": dose, "temperature": temperature}
        ), clean

    fit = solve([run(*design)[0] for design in [(5, 10, "a"), (5, 30, "b"), (8, 20, "a"), (3, 15, "b")]], system)
    assert fit.verdict == "ok"
    for name, truth in {"k20": 0.5, "q10": 2, "loss": 0.2, "purity": 0.8}.items():
        assert_recovers(fit.parameters[name], truth, 0.15)
    further, clean = run(6, 25, "b")
    assert_predicts(fit, further, "b", clean, 0.06)


@slow
@pytest.mark.parametrize("at", [3.3, {"guess": 5, "min": 0, "max": 10}], ids=["known", "estimated"])
def test_doses_and_a_washout(solve, noise, at):
    events = [{"at": ["at", 14], "add": {"x": "uptake * dose"}}, {"at": 8, "set": {"x": 1}}]
    system = echolens.Equations(**DOSED | {"parameters": {"k": RATE, "uptake": RATE, "at": at}, "events": events})

    def truth(t, dose=5):
        doses = dict.fromkeys([3.3, 14], lambda x: x + 0.7 * dose)
        return integrate(lambda t, x: -0.4 * x, [dose], t, doses | {8: np.ones_like})[0]

    t = np.arange(1, 49) / 4
    fit = solve(Recording(t, {"x": noise(truth(t), 0.05)}, conditions={"dose": 5}), system)
    assert_recovers(fit.parameters["k"], 0.4, 0.1)
    assert fit.states["x"] == pytest.approx(truth(t), abs=0.08)
    assert any("t = 14 is outside the record" in warning for warning in fit.warnings)
    if "at" in fit.parameters:  # between two samples, a later dose cannot be told from a smaller one
        assert fit.parameters["at"].low <= 3.3 <= fit.parameters["at"].high
        assert fit.parameters["uptake"].low <= 0.7 <= fit.parameters["uptake"].high
        return
    assert fit.verdict == "ok"
    assert_predicts(fit, Recording(t, {"x": noise(truth(t, 9), 0.05)}, conditions={"dose": 9}), "x", truth(t, 9), 0.1)
    assert_forecasts(fit, 5, "x", truth, 0.1)


@slow
def test_the_time_of_a_hidden_dose(solve, noise):
    system = echolens.Equations(
        equations={"gut": "-2 * gut", "x": "2 * gut - k * x"},
        parameters={"k": RATE, "at": {"min": 0, "max": 12}, "amount": RATE},
        initial={"gut": 0, "x": 1},
        events=[{"at": "at", "add": {"gut": "amount"}}],
    )
    t = np.arange(49) / 4
    x = integrate(lambda t, y: [-2 * y[0], 2 * y[0] - 0.4 * y[1]], [0, 1], t, {3.3: lambda y: np.add(y, [4, 0])})[1]
    fit = solve(Recording(t, {"x": noise(x, 0.05)}), system)
    assert fit.verdict == "ok"
    for name, truth in {"k": 0.4, "at": 3.3, "amount": 4}.items():
        assert_recovers(fit.parameters[name], truth, 0.1)


@slow
@pytest.mark.parametrize("lag", [0.7, {"guess": 0.3, "min": 0}], ids=["known", "estimated"])
def test_a_valve_with_a_curve_and_a_dead_time_is_stepped(solve, noise, lag):
    curve = {"x": [0, 1, 2, 4], "y": [0, 0.5, 2, 3]}
    system = echolens.Equations(
        equations={"x": "flow(valve(t - lag)) - k * x"},
        parameters={"k": RATE, "lag": lag},
        tables={"flow": curve},
        inputs=["valve"],
    )

    def truth(t, levels):
        """The valve moves at t = 3, 6 and 9."""

        def rhs(t, x):
            return np.interp(levels[np.searchsorted([3.7, 6.7, 9.7], t)], *curve.values()) - 0.4 * x

        return integrate(rhs, [1], t, dict.fromkeys([3.7, 6.7, 9.7], np.copy))[0]

    def run(levels):
        t = np.concatenate([np.linspace(start, start + 3, 7) for start in (0, 3, 6, 9)])[:-5]
        return Recording(t, {"x": noise(truth(t, levels), 0.03)}, {"valve": np.repeat(levels, 7)[:-5]})

    fit = solve(run([0.5, 3, 1.5, 4]), system)
    assert fit.verdict == "ok"
    assert_recovers(fit.parameters["k"], 0.4, 0.05)
    assert fit.values["lag"] == pytest.approx(0.7, abs=0.05)
    further = run([2, 0, 3.5, 1])
    assert_predicts(fit, further, "x", truth(further.t, [2, 0, 3.5, 1]), 0.08)
    assert_forecasts(fit, 4, "x", lambda t: truth(t, [0.5, 3, 1.5, 4]), 0.1)


@slow
def test_a_state_that_leaves_its_table_is_reported(solve, noise):
    curve = {"x": [0, 1, 3], "y": [0, 1, 1.5]}
    system = echolens.Equations(**DOSED | {"equations": {"x": "-k * loss(x)"}, "tables": {"loss": curve}})
    t = np.repeat(TIMES, 2)
    x = integrate(lambda t, x: -0.6 * np.interp(x, *curve.values()), [5], t)[0]
    fit = solve(Recording(t, {"x": noise(x, 0.05)}, conditions={"dose": 5}), system)
    assert_recovers(fit.parameters["k"], 0.6, 0.1)
    assert any("x reaches 5, outside the table loss" in warning for warning in fit.warnings)
