"""The filter honours all that a fit may find or be told."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.linalg import expm, solve_discrete_are
from scipy.signal import lfilter, lsim

import echolens
from echolens import InputError, Recording
from echolens.observers.kalman.calibration import untried_filter
from echolens.steps.reconstruct.stochastic import stochastic_model
from echolens.testing import check_model

DT, NOISE = 0.05, 0.02
A = np.array([[0, 1], [-4, -0.4]])
SPRING = {"equations": {"x": "v", "v": "-k * x - 0.4 * v + u"}, "parameters": {"k": {"guess": 3.5}}, "inputs": ["u"]}


def forced(seed, fault=None, samples=1500):
    """A spring under a smooth random force, with the true velocity. The simulation has ten steps to a sample."""
    random, t = np.random.default_rng(seed), np.arange(10 * samples) * DT / 10
    u = np.sin(np.outer(t, random.uniform(0.3, 4, 12)) + random.uniform(0, 7, 12)).sum(axis=1) / 2
    push = random.normal(size=len(t)) * 0.2 / np.sqrt(DT / 10) if fault == "process noise" else 0
    acting = np.roll(u, 25) if fault == "late input" else u
    x, v = lsim((A, [[0], [1]], np.eye(2), np.zeros((2, 1))), acting + push, t, X0=random.normal(size=2) / 2)[1].T
    kept = np.exp(-DT / 10 / 0.2)
    lagged = lfilter([(1 - kept) / 2] * 2, [1, -kept], x - x[0]) + x[0]
    x = {"lag": lagged, "offset": x + 0.3, "gain": 1.1 * x, "delay": np.interp(t - 0.03, t, x)}.get(fault, x)
    t, u, x, v = (each[::10] for each in (t, u, x, v))
    x = x + random.normal(0, NOISE, samples) * (np.abs(x) * 5 + 0.2 if fault == "growing" else 1)
    x += lfilter([0.01], [1, -0.95], random.normal(size=samples)) if fault == "coloured" else 0
    x = np.repeat(x[::3], 3) if fault == "repeats" else x
    u = u + random.normal(0, 0.3, samples) if fault == "input noise" else u
    return Recording(t, {"x": x.clip(-0.8, 0.8) if fault == "clipping" else x}, {"u": u}), v


def judge(observer, recording, truth, name="v"):
    estimates = observer.apply(recording)
    error = (estimates[name] - truth)[len(truth) // 10 :]
    assert (estimates.method, estimates.warnings) == ("filter", ())
    assert np.mean(np.abs(error) < 1.96 * estimates.sd[name][len(truth) // 10 :]) > 0.85
    return np.sqrt(np.mean(error**2)) / truth.std()


def test_its_deviation_is_that_of_the_riccati_equation():
    """Van Loan's exponential gives the exact covariance of a step."""
    told = SPRING | {"parameters": {"k": 4}, "model_error": {"x": 0, "v": 0.2}}
    (first, _), (later, v) = (forced(seed, "process noise", 600) for seed in (0, 1))
    observer = echolens.reconstruct(first.replace(noise={"x": NOISE}), echolens.Equations(**told)).observer
    blocks = expm(np.block([[-A, np.diag([0, 0.2**2])], [np.zeros((2, 2)), A.T]]) * DT)
    step = blocks[2:, 2:].T
    before = solve_discrete_are(step.T, [[1], [0]], step @ blocks[:2, 2:], NOISE**2)
    after = before[1, 1] - before[0, 1] ** 2 / (before[0, 0] + NOISE**2)
    assert observer.apply(later).sd["v"][-1] == pytest.approx(np.sqrt(after), rel=0.03)
    judge(observer, later, v)
    check_model(observer, later)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("fault", "most"),
    [
        (None, 0.005),
        ("offset", 0.005),
        ("late input", 0.005),
        ("clipping", 0.005),
        ("growing", 0.01),
        ("coloured", 0.02),
        ("input noise", 0.06),
        ("process noise", 0.1),
    ],
)
def test_what_the_fit_found_holds_for_new_data(fault, most):
    late = {"equations": {"x": "v", "v": "-k * x - 0.4 * v + u(t - 0.125)"}} if fault == "late input" else {}
    observer = echolens.reconstruct(forced(0, fault)[0], echolens.Equations(**SPRING | late)).observer
    later, v = forced(1, fault)
    assert judge(observer, later, v) < most
    check_model(observer, later.take(slice(200)))


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "amount"), [("lag", 0.2), ("delay", 0.03), ("gain", 1.1), ("repeats", 3)])
def test_a_correction_of_the_sensor_is_applied(kind, amount):
    fit = echolens.reconstruct(forced(0)[0], echolens.Equations(**SPRING), reservoir=None)
    found = echolens.Correction(kind, "x", echolens.Estimate(amount, 0.99 * amount, 1.01 * amount))
    kalman = untried_filter(stochastic_model(replace(fit, corrections=(found,))), fit.recordings)
    assert judge(echolens.Observer(filter=kalman, method="filter"), *forced(1, kind)) < 0.02


@pytest.mark.slow
def test_an_input_that_was_not_logged_widens_the_band():
    observer = echolens.reconstruct(forced(0)[0], echolens.Equations(**SPRING)).observer
    later, v = forced(1)
    kept = (later.t < 30) | (later.t > 33)
    u = np.where((later.t > 50) & (later.t < 52), np.nan, later.inputs["u"])
    gappy = later.replace(inputs={"u": u}).take(kept)
    assert judge(observer, gappy, v[kept]) < 0.2
    check_model(observer, gappy)


def dosed(seed, dose):
    """A subject with an elimination rate of its own, two doses, and an assay with 10% error."""
    random, t = np.random.default_rng(seed), np.linspace(0.5, 24, 40)
    k, since = 0.2 * np.exp(0.2 * random.normal()), np.subtract.outer(t, [0, 12]).clip(0)
    level = (dose / (1 - k) * (np.exp(-k * since) - np.exp(-since))).sum(axis=1)
    samples = {"C": level * np.exp(0.1 * random.normal(size=len(t)))}
    return Recording(t, samples, noise={"C": "lognormal"}, conditions={"dose": dose}), level


@pytest.mark.slow
def test_doses_conditions_tables_and_a_parameter_for_each_run(tmp_path):
    system = echolens.Equations(
        equations={"gut": "-uptake(gut)", "C": "uptake(gut) - k * C"},
        tables={"uptake": {"x": [0, 100], "y": [0, 100]}},
        parameters={"k": {"guess": 0.3, "min": 0, "per_run": True}},
        conditions=["dose"],
        start_time=0,
        initial={"gut": "dose", "C": 0},
        events=[{"at": 12, "add": {"gut": "dose"}}],
        bounds={"gut": {"min": 0}, "C": {"min": 0}},
    )
    echolens.reconstruct([dosed(n, 3 + n)[0] for n in range(6)], system).observer.save(tmp_path / "model.npz")
    observer = echolens.load(tmp_path / "model.npz")
    for seed in range(10, 14):
        assert judge(observer, *dosed(seed, 7.5), "C") < 0.2
    later, _ = dosed(10, 7.5)
    stream = observer.stream()
    rows = [
        stream.step({"C": level, "dose": 7.5}, t)["C"] for t, level in zip(later.t, later.measured["C"], strict=True)
    ]
    np.testing.assert_allclose(rows, observer.apply(later)["C"], rtol=1e-6)
    assert observer.apply(later.replace(conditions={"dose": 2})).verdict == "poor_fit"
    with pytest.raises(InputError, match="condition 'dose'"):
        observer.apply(later.replace(conditions={}))


@pytest.mark.slow
def test_counts_through_a_sensor():
    def make(seed):
        t = np.arange(200) * 0.05
        level = 20 / (1 + 39 * np.exp(-t))
        return Recording(t, {"seen": np.random.default_rng(seed).poisson(2 * level)}, noise={"seen": "poisson"}), level

    growth = {"equations": {"n": "r * n * (1 - n / 20)"}, "parameters": {"r": {"guess": 0.7}}}
    observer = echolens.reconstruct(make(0)[0], echolens.Equations(**growth, sensors={"seen": "2 * n"})).observer
    assert judge(observer, *make(1), "n") < 0.08
