"""Lorenz's z by dynamax's unscented smoother, under each of four tunings."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from dynamax.nonlinear_gaussian_ssm import ParamsNLGSSM, UKFHyperParams, unscented_kalman_smoother

from benchmarks.peers.lorenz import euler_step

VARIANCES = (1e-8, 1e-6, 1e-4, 1e-2)


def tunings(samples: np.ndarray, noise: np.ndarray) -> np.ndarray:
    with jax.enable_x64(True):
        return np.array([smooth(samples.T, noise, variance) for variance in VARIANCES])


@jax.jit
def smooth(samples: jax.Array, noise: jax.Array, variance: jax.Array) -> jax.Array:
    model = ParamsNLGSSM(
        initial_mean=jnp.append(samples[0], 25.0),
        initial_covariance=jnp.diag(jnp.append(noise**2, 100.0)),
        dynamics_function=lambda state: jnp.array(euler_step(*state)),
        dynamics_covariance=variance * jnp.eye(3),
        emission_function=lambda state: state[:2],
        emission_covariance=jnp.diag(noise**2),
    )
    return unscented_kalman_smoother(model, samples, UKFHyperParams()).smoothed_means[:, 2]


if __name__ == "__main__":
    xy = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, usecols=(1, 2), unpack=True)
    np.save("peer.npy", tunings(xy, xy.std(axis=1) / 10))
