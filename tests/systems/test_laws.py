"""Each shipped system against something known about it from outside the code."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import echolens


def rhs(name, y, t=0.0, **parameters):
    system = echolens.create("system", name, parameters=parameters)
    return jnp.asarray(system.rhs(t, jnp.asarray(y), jnp.zeros(len(system.inputs)), system.values))


def double_pendulum_energy(y):
    theta1, theta2, omega1, omega2 = y
    kinetic = omega1**2 + omega2**2 / 2 + omega1 * omega2 * jnp.cos(theta1 - theta2)
    return kinetic - 9.81 * (2 * jnp.cos(theta1) + jnp.cos(theta2))


@pytest.mark.parametrize(
    ("name", "size", "parameters", "conserved"),
    [
        ("pendulum", 2, {"damping": 0}, lambda y: y[1] ** 2 / 2 - 9.81 * jnp.cos(y[0])),
        ("double_pendulum", 4, {}, double_pendulum_energy),
        ("duffing", 2, {"delta": 0, "gamma": 0}, lambda y: y[1] ** 2 / 2 - y[0] ** 2 / 2 + y[0] ** 4 / 4),
        ("van_der_pol", 2, {"mu": 0}, lambda y: y @ y),
        ("lotka_volterra", 2, {}, lambda y: jnp.array([0.1, 0.4]) @ y - jnp.array([0.4, 1.1]) @ jnp.log(y)),
        ("sir", 2, {}, lambda y: y.sum() - 200 * jnp.log(y[0])),
        ("robertson", 3, {}, jnp.sum),
    ],
)
def test_conserved_quantities(name, size, parameters, conserved):
    with jax.enable_x64(True):
        y = jnp.asarray(np.random.default_rng(0).uniform(0.5, 2, size))
        assert abs(jax.grad(conserved)(y) @ rhs(name, y, **parameters)) < 1e-7


@pytest.mark.parametrize(
    ("name", "rest"),
    [
        ("lorenz", [72**0.5, 72**0.5, 27]),
        ("rossler", [0.0070262, -0.035131, 0.035131]),
        ("chua", [1.5, 0, -1.5]),
        ("fitzhugh_nagumo", [-0.804848, -0.131060]),
        ("lorenz96", [8.0] * 40),
    ],
)
def test_equilibria(name, rest):
    np.testing.assert_allclose(rhs(name, rest), 0, atol=1e-4)


def test_advection_in_lorenz96_conserves_energy():
    y = np.random.default_rng(0).normal(size=40)
    assert y @ rhs("lorenz96", y, F=0) == pytest.approx(-y @ y, rel=1e-5)
