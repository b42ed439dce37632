import numpy as np
import pytest
from scipy import signal

from echolens import Clock, InputError, StateSpace

A = np.array([[-0.3, 2.0, 0.0], [-2.0, -0.3, 1.0], [0.0, 0.0, -1.5]])
B, C, D = np.array([[1.0, 0], [0, 0.5], [1, -1]]), np.array([[1.0, 0, 2], [0, 1, 0]]), np.diag([0.5, 0])
T = np.arange(200) * 0.05
U = np.random.default_rng(0).standard_normal((2, 200))


@pytest.mark.parametrize("hold", ["constant", "linear"])
def test_a_response_is_that_of_scipy(hold):
    start = np.array([1.0, -1, 0.5])
    _, expected, _ = signal.lsim((A, B, C, D), U.T, T, start, interp=hold == "linear")
    response = StateSpace(a=A, b=B, c=C, d=D, hold=hold).respond(T, U, start)
    np.testing.assert_allclose(response.outputs.T, expected, atol=1e-10)


@pytest.mark.parametrize(("hold", "method"), [("constant", "zoh"), ("linear", "foh")])
def test_the_discrete_matrices_are_those_of_scipy(hold, method):
    expected = signal.cont2discrete((A, B, C, D), 0.1, method)[:4]
    for ours, theirs in zip(StateSpace(a=A, b=B, c=C, d=D, hold=hold).discrete(0.1), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-12)


def test_from_discrete_undoes_sampling():
    a, b, *_ = signal.cont2discrete((A, B, C, D), 0.1)
    system = StateSpace.from_discrete(0.1, a=a, b=b, c=C)
    np.testing.assert_allclose(np.hstack([system.a, system.b]), np.hstack([A, B]), atol=1e-10)


def test_a_double_integrator_gives_a_parabola_at_uneven_times():
    t = np.append(0, np.sort(np.random.default_rng(0).uniform(0, 3, 40)))
    system = StateSpace(a=[[0, 1], [0, 0]], b=[[0], [1]], c=[1, 0])
    [y] = system.respond(t, np.ones((1, 41)), np.array([1.0, 2.0])).outputs
    np.testing.assert_allclose(y, 1 + 2 * t + t**2 / 2, rtol=1e-6)


def test_a_delay_shifts_the_response():
    u = np.where(T > 1, U[:1], 0)
    prompt, late = (StateSpace(a=A, b=B[:, :1], c=C, delay=d).respond(T, u, np.zeros(3)) for d in (0, 0.15))
    np.testing.assert_allclose(late.outputs[:, 3:], prompt.outputs[:, :-3], atol=1e-10)


@pytest.mark.parametrize("pole", [-0.5 + 3j, -2.0, 1e-9])
def test_the_slope_of_a_response_is_its_derivative(pole):
    clock, step = Clock(T), 1e-5
    above, at, below = (clock.forced(pole + change, U[0], "linear") for change in (step, 0, -step))
    slope = clock.forced_slope(pole, U[0], "linear", at)
    np.testing.assert_allclose(slope, (above - below) / (2 * step), atol=1e-6)


def test_matrices_that_cannot_be_a_system_are_refused():
    with pytest.raises(InputError, match="do not suit c"):
        StateSpace(a=A, c=[1, 0])
    with pytest.raises(InputError, match="no counterpart in continuous time"):
        StateSpace.from_discrete(0.1, a=[[-0.5]], c=[1])


def test_blocks_of_a_long_clock_carry_a_response_on():
    clock, pole = Clock(np.arange(40_000.0)), -1e-4 + 0.3j
    u, state = np.random.default_rng(0).normal(size=40_000), 0
    whole = clock.forced(pole, u, "linear")
    for span, part in clock.blocks:
        wave = part.forced(pole, u[span], "linear", state)
        np.testing.assert_allclose(wave, whole[span], atol=1e-9)
        np.testing.assert_allclose(part.free(pole, since=span.start), np.exp(pole * clock.t[span]))
        state = wave[-1]
