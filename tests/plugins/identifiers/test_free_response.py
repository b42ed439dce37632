import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal
from scipy.integrate import odeint

import echolens
from echolens import Recording

T = np.arange(1000) * 0.04
SLOW, QUICK = -0.01 + 1.183j, -0.1 + 5j


def noise(sd, memory=0.0, size=1000, seed=0):
    white = np.random.default_rng(seed).standard_normal(size + 500)
    return sd * signal.lfilter([(1 - memory**2) ** 0.5], [1, -memory], white)[500:]


def waves(poles, t=T):
    return sum(np.exp(pole * t + 1j * k * bool(pole.imag)).real for k, pole in enumerate(poles))


def identify(y, t=T, **options):
    return echolens.identify(Recording(t, y if isinstance(y, dict) else {"y": y}), **options)


def assert_poles(model, poles, rtol=0.03):
    expected = np.array([*poles, *(pole.conjugate() for pole in poles if pole.imag)], complex)
    assert (model.order, model.verdict) == (len(expected), "ok")
    distances = np.abs(model.poles[:, None] - expected) / np.abs(expected)
    assert max(distances.min(axis=0).max(), distances.min(axis=1).max()) < rtol


def with_outliers(y, count, size):
    rows = np.random.default_rng(0).choice(len(y), count, replace=False)
    return y + size * np.isin(np.arange(len(y)), rows)


def with_gaps(y):
    return np.where((np.random.default_rng(0).random(len(y)) < 0.3) | (np.abs(T - 19) < 3), np.nan, y)


@pytest.mark.parametrize(
    ("poles", "sd"),
    [
        pytest.param([-0.2, -1.0], 0.003, id="overdamped"),
        pytest.param([-0.05 + 5j, -0.05 + 5.15j], 0.05, id="close modes"),
        pytest.param([-0.03 + 5j, -0.03 + 5.2j, -0.05 + 5.45j], 0.02, id="three close modes"),
        pytest.param([3j], 0.1, id="undamped"),
        pytest.param([0.1 + 3j], 0.1, id="growing"),
        pytest.param([-0.1 + 76j, SLOW], 0.05, id="near Nyquist"),
        pytest.param([-8 + 30j], 0.005, id="over in ten samples"),
        pytest.param([-0.05 + 3j, -0.1 + 6j], 0.01, id="an octave apart"),
        pytest.param([SLOW, QUICK, -1.0], 0, id="no noise"),
        pytest.param([-0.05 * k + 4.1j * k**1.2 for k in range(1, 11)], 0.05, id="ten modes"),
    ],
)
def test_awkward_poles_are_found(poles, sd):
    assert_poles(identify(waves(poles) + noise(sd)), poles)


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda y: y + noise(0.3) + 1e4, id="offset"),
        pytest.param(lambda y: y + noise(0.05) + 0.05 * T, id="drift"),
        pytest.param(lambda y: y + noise(0.2, 0.9), id="AR(1) noise"),
        pytest.param(lambda y: y + noise(0.2, -0.8), id="blue noise"),
        pytest.param(lambda y: y + signal.lfilter(*signal.butter(4, 0.3), noise(0.1)), id="filtered noise"),
        pytest.param(lambda y: y + noise(0.02) + noise(0.005, seed=1).cumsum(), id="random walk"),
        pytest.param(lambda y: y * (1 + noise(0.05)) + noise(0.002, seed=1), id="noise in proportion"),
        pytest.param(lambda y: np.round(y + 0.3, 2), id="quantised"),
        pytest.param(lambda y: with_outliers(y + noise(0.05), 50, 2), id="many outliers"),
        pytest.param(lambda y: with_outliers(y + noise(0.05), 3, -9999), id="sentinels"),
        pytest.param(lambda y: y + noise(0.05) + 5 * (T == 0), id="a bad first sample"),
        pytest.param(lambda y: np.clip(y + noise(0.02), -0.4, 0.4), id="clipped"),
        pytest.param(lambda y: np.minimum(y + noise(0.05), 0.3), id="clipped above"),
        pytest.param(lambda y: with_gaps(y + noise(0.05)), id="gaps"),
        pytest.param(lambda y: np.append(np.zeros(150), y[:850]) + noise(0.01), id="a calm start"),
    ],
)
def test_a_spoilt_record_still_gives_its_one_mode(spoil):
    assert_poles(identify(spoil(waves([QUICK]))), [QUICK], rtol=0.005)


@pytest.mark.parametrize(("pole", "rtol"), [(-0.4 + 0j, 0.2), (-0.2 + 4j, 0.01)])
def test_a_repeated_pole_counts_twice(pole, rtol):
    assert_poles(identify((1 + T) * waves([pole]) + noise(0.005)), [pole, pole], rtol)


@pytest.mark.parametrize(
    "t",
    [
        pytest.param(np.arange(40_000) * 1e-3, id="oversampled"),
        pytest.param(np.arange(40_000) * 0.04, id="mostly noise"),
        pytest.param(np.sort(np.random.default_rng(0).uniform(0, 40, 1000)), id="uneven"),
        pytest.param(np.arange(25) * 0.3, id="short"),
    ],
)
def test_any_sampling_will_do(t):
    assert_poles(identify(waves([SLOW, QUICK], t) + noise(0.02, size=len(t)), t), [SLOW, QUICK], rtol=0.02)


@pytest.mark.parametrize("size", [30, 1000])
def test_pure_noise_has_order_zero(size):
    models = [identify(noise(1, size=size, seed=seed), T[:size]) for seed in range(20)]
    assert {(model.order, model.verdict) for model in models} == {(0, "ok")}


@pytest.mark.parametrize("y", [noise(1, 0.9), noise(1).cumsum()], ids=["AR(1)", "random walk"])
def test_coloured_noise_has_no_modes(y):
    assert identify(y).order == 0


def test_sixteen_outputs_share_their_modes_despite_shared_noise_and_a_dead_channel():
    shapes = np.random.default_rng(0).standard_normal((16, 2, 2)) @ [1, 1j]
    shapes[5] = 0
    clean = (shapes @ np.exp(np.outer([SLOW, QUICK], T))).real
    model = identify({f"y{k}": y + noise(0.1, seed=k + 1) + noise(0.2) for k, y in enumerate(clean)})
    assert_poles(model, [SLOW, QUICK], rtol=0.002)
    assert np.abs(np.array(list(model.fitted.values())) - clean).max() < 0.15


def test_channels_may_be_sampled_at_different_times():
    odd = np.arange(1000) % 2 == 1
    outputs = {"a": np.where(odd, waves([SLOW]), np.nan), "b": np.where(odd, np.nan, waves([QUICK]))}
    assert_poles(identify({name: y + noise(0.05) for name, y in outputs.items()}), [SLOW, QUICK])


def test_modes_are_listed_by_their_share():
    model = identify(np.sin(2 * T) + 3 * np.sin(9 * T) + noise(0.05))
    assert [mode.share for mode in model.modes] == pytest.approx([0.9, 0.1], abs=0.01)
    assert model.modes[0].frequency_hz.value == pytest.approx(9 / (2 * np.pi), rel=1e-3)


def test_a_slightly_nonlinear_oscillator_is_one_mode_whose_interval_spans_its_frequencies():
    y = odeint(lambda x, _: [x[1], -0.1 * x[1] - 25 * x[0] * (1 + 0.1 * x[0] ** 2)], [1, 0], T)[:, 0]
    model = identify(y + noise(0.003))
    assert (model.order, model.verdict) == (2, "ok")
    frequency = model.modes[0].frequency_hz
    assert frequency.low < 5.01 / (2 * np.pi) < 5 * (1 + 3 / 8 * 0.09) / (2 * np.pi) < frequency.high


def lorenz(x, _):
    return [10 * (x[1] - x[0]), x[0] * (28 - x[2]) - x[1], x[0] * x[1] - 8 / 3 * x[2]]


@pytest.mark.parametrize(
    "y",
    [
        pytest.param(odeint(lorenz, [-8, 7, 27], T)[:, 0], id="Lorenz"),
        pytest.param(odeint(lorenz, [-8, 7, 27], T / 4)[:, 0] + noise(0.8), id="short, noisy Lorenz"),
        pytest.param(odeint(lambda x, _: [x[1], (1 - x[0] ** 2) * x[1] - x[0]], [2, 0], 2 * T)[:, 0], id="limit cycle"),
        pytest.param(np.sin(2 * T + 0.1 * T**2) + noise(0.02), id="chirp"),
        pytest.param(np.exp(-((T - 20) ** 2) / 9) + noise(0.01), id="bump"),
    ],
)
@pytest.mark.slow
def test_what_no_linear_system_does_is_a_poor_fit(y):
    assert identify(y).verdict == "poor_fit"


def test_a_decay_that_clipping_hides_is_not_identifiable():
    assert identify(np.minimum(np.exp(-2 * T) + noise(0.002), 0.004)).verdict == "not_identifiable"


def test_a_mode_at_the_nyquist_frequency_is_not_identifiable():
    assert identify((-0.99) ** np.arange(1000) + noise(0.01)).verdict == "not_identifiable"


def test_too_low_a_limit_on_the_order_is_not_ok():
    assert identify(waves([SLOW]) + 0.1 * waves([QUICK]) + noise(0.001), max_order=2).verdict != "ok"


@given(st.integers(-9, 9), st.integers(-9, 9), st.floats(-1e4, 1e4), st.floats(-1e3, 1e3))
def test_units_and_origins_change_nothing(time_exponent, exponent, origin, level):
    y, unit = waves([QUICK, -0.5], T[:300]) + noise(0.05, size=300), 10.0**time_exponent
    plain, other = identify(y, T[:300]), identify((y + level) * 10.0**exponent, (T[:300] + origin) * unit)
    np.testing.assert_allclose(other.poles * unit, plain.poles, rtol=1e-6)
    assert other.modes[0].damping_ratio.high == pytest.approx(plain.modes[0].damping_ratio.high, rel=1e-5)


def random_poles(order, rng):
    """Stable, at least 10% apart in frequency or a factor of 2.5 in rate, and all alive for many samples."""
    pairs = rng.integers((order - 1) // 2, order // 2 + 1)
    omega = rng.choice(np.geomspace(1, 50, 30), pairs, replace=False) * rng.uniform(0.99, 1.01, pairs)
    zeta = np.exp(rng.uniform(np.log(0.005), np.log(0.3), pairs))
    rates = rng.choice(np.geomspace(0.1, 2, 4), order - 2 * pairs, replace=False) * rng.uniform(1, 3)
    return [*(omega * (-zeta + 1j * np.sqrt(1 - zeta**2))), *-rates]


@pytest.mark.slow
def test_random_systems_of_order_one_to_eight_get_their_order():
    right = 0
    for seed in range(200):
        order = seed % 8 + 1
        model = identify(waves(random_poles(order, np.random.default_rng(seed))) + noise(0.01, seed=seed))
        right += model.order == order and model.verdict == "ok"
    assert right >= 190


@pytest.mark.slow
def test_intervals_cover_under_coloured_noise():
    models = [identify(waves([SLOW]) + noise(0.3, 0.9, seed=seed)) for seed in range(200)]
    estimates = [model.modes[0].frequency_hz for model in models if model.order == 2]
    assert sum(estimate.low < abs(SLOW) / (2 * np.pi) < estimate.high for estimate in estimates) >= 170


@pytest.mark.parametrize("seed", [20, 24, 33, 50])  # which tempt: faint modes, no mode, and a cluster of noise
def test_noise_in_proportion_to_the_signal_adds_no_mode(seed):
    t, pole = np.arange(2000) * 0.01, -0.3 + 9j
    assert_poles(identify(waves([pole], t) * np.random.default_rng(seed).normal(1, 0.1, len(t)), t), [pole])


@pytest.mark.slow
def test_a_random_walk_is_never_a_trusted_mode():
    models = [identify(np.random.default_rng(seed).normal(size=len(T)).cumsum()) for seed in range(40)]
    assert not any(model.order and model.verdict == "ok" for model in models)
