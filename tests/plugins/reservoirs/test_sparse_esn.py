import jax
import numpy as np
import pytest

from echolens_plugins.reservoirs.sparse_esn import SparseEsn

PAPER = {"degree": 20, "spectral_radius": 1, "input_scaling": 1, "leak_rate": 1, "bias_scaling": 0}


def drawn(**settings):
    return SparseEsn(SparseEsn.Options.parse(settings), 2, jax.random.key(1))


def dense(reservoir):
    units = np.arange(len(reservoir.bias))
    w = np.zeros((len(units), len(units)))
    for shift, diagonal in zip(np.asarray(reservoir.shifts), reservoir.diagonals, strict=True):
        w[units, (units + shift) % len(units)] = diagonal
    return w


@pytest.mark.parametrize(("units", "degree"), [(1, 6), (7, 20), (100, 1), (100, 3), (300, 20)])
def test_w_has_the_stated_degree_and_spectral_radius(units, degree):
    w = dense(drawn(units=units, degree=degree, spectral_radius=0.7))
    assert ((w != 0).sum(axis=1) == min(degree, units)).all()
    assert np.abs(np.linalg.eigvals(w)).max() == pytest.approx(0.7, rel=0.01)


def test_the_papers_settings_give_equations_2_and_3():
    reservoir = drawn(units=90, input_wiring="single", **PAPER)
    w, w_in = dense(reservoir), np.vstack([reservoir.input_weights, reservoir.bias]).T
    assert ((w_in != 0).sum(axis=1) == 1).all()
    assert 0.9 < np.abs(w_in).max() <= 1
    state, x = reservoir.initial_state(), np.zeros(90)
    for u in np.random.default_rng(0).normal(size=(5, 2)):
        state, x = reservoir.step(state, u), np.tanh(w_in @ [*u, 1] + w @ x)
        np.testing.assert_allclose(reservoir.features(state, u), [*x, *u, 1], atol=1e-5)


def test_the_leak_rate_is_the_share_that_is_renewed():
    state, u = np.linspace(-1, 1, 90, dtype="f4"), np.array([0.3, -2.0])
    leaky, full = (drawn(units=90, leak_rate=rate).step(state, u) for rate in (0.25, 1))
    np.testing.assert_allclose(leaky, 0.75 * state + 0.25 * full, atol=1e-6)
