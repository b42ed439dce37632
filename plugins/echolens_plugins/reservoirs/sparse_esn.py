"""The echo state network of Doan, Polifke & Magri (2020), with a leak and a bias for each unit."""

from functools import lru_cache
from typing import Literal

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray
from pydantic import Field

from echolens import Floats, Reservoir, limits

MOST_LINKS = 256  # each is a term of the compiled step
POWER_ITERATIONS = 600  # gives the spectral radius to about 0.5%


class SparseEsn(Reservoir):
    """An echo state network: x ← (1 − a) x + a tanh(W_in [u; 1] + W x), which is eq. 3 at a = 1.

    The nonzeros of W lie on `degree` random diagonals that wrap around. W x is then a sum of shifted
    copies of x, several times faster than gathering scattered entries. States are float32.
    """

    tunable = {
        "leak_rate": (0.01, 0.03, 0.1, 0.2, 0.4, 0.7, 1.0),
        "input_scaling": (0.03, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0),
        "spectral_radius": (0.1, 0.3, 0.6, 0.8, 0.95),
        "bias_scaling": (0.2, 0.5, 1.0, 2.0),
    }
    pilot = {"units": 160}

    class Options(Reservoir.Options):
        units: int = Field(default=600, ge=1, le=limits.UNITS)
        """The number of neurons, N_x."""
        degree: int = Field(default=6, ge=1, le=MOST_LINKS)
        """The links into each unit, ⟨d⟩. The paper has 20."""
        spectral_radius: float = Field(default=0.8, ge=0)
        """The largest absolute eigenvalue of W, Λ. The paper has 1. Tuned if left out."""
        input_scaling: float = Field(default=0.5, gt=0)
        """The bound on the input weights, σ_in. The paper has 1. Tuned if left out."""
        leak_rate: float = Field(default=0.4, gt=0, le=1)
        """The share of its state that a unit renews at each sample. The paper has 1. Tuned if left out."""
        bias_scaling: float = Field(default=1.0, ge=0)
        """The bound on each unit's own bias. The paper has 0. Tuned if left out."""
        input_wiring: Literal["dense", "single"] = "dense"
        """Whether a unit hears every input or, as in the paper, a single entry of [u; 1]."""

    shifts: Array
    diagonals: Array
    """W[i, (i + shifts[k]) % units] = diagonals[k, i]."""
    input_weights: Array
    bias: Array
    leak_rate: Array

    def __init__(self, options: Options, input_size: int, key: Array) -> None:
        seed = tuple(np.asarray(jax.random.key_data(key)).tolist())
        units = options.units
        shifts, diagonals = _recurrence(units, min(options.degree, units), seed)

        random = np.random.default_rng([1, *seed])
        weights = options.input_scaling * random.uniform(-1, 1, (input_size + 1, units))
        if options.input_wiring == "single":
            weights *= np.arange(input_size + 1)[:, None] == random.integers(input_size + 1, size=units)
        else:
            weights[:-1] /= np.sqrt(input_size)
            weights[-1] = 0
        bias = weights[-1] + options.bias_scaling * random.uniform(-1, 1, units)

        self.shifts = jax.device_put(shifts)
        self.diagonals, self.input_weights, self.bias, self.leak_rate = (
            jax.device_put(np.asarray(values, np.float32))
            for values in (options.spectral_radius * diagonals, weights[:-1], bias, options.leak_rate)
        )

    def initial_state(self) -> Array:
        return jnp.asarray(np.zeros(self.bias.shape, np.float32))

    def step(self, state: Array, u: Array) -> Array:
        # The barrier keeps XLA from folding the copy into every slice, which would stop it vectorising.
        twice = jax.lax.optimization_barrier(jnp.concatenate([state, state]))
        drive = self.bias + u.astype(state.dtype) @ self.input_weights
        for shift, diagonal in zip(self.shifts, self.diagonals, strict=True):
            drive += diagonal * jax.lax.dynamic_slice(twice, [shift], state.shape, allow_negative_indices=False)
        return (1 - self.leak_rate) * state + self.leak_rate * jnp.tanh(drive)

    def features(self, state: Array, u: Array) -> Array:
        """[x; u; 1] of eq. 2."""
        return jnp.concatenate([state, u.astype(state.dtype), jnp.ones(1, state.dtype)])


@lru_cache(maxsize=4)  # tuning asks for the same W at every trial
def _recurrence(units: int, degree: int, seed: tuple[int, ...]) -> tuple[NDArray[np.int32], Floats]:
    """The shifts and diagonals of a W with uniform entries, scaled to a spectral radius of one."""
    random = np.random.default_rng([0, *seed])
    shifts = random.choice(units, degree, replace=False).astype(np.int32)
    diagonals = random.uniform(-1, 1, (degree, units))

    # The leading eigenvalues crowd on a circle, which stalls Arnoldi's method but not the growth rate of Wᵏx.
    x, growth = random.normal(size=units), []
    twice = np.empty((2, units))
    shifted = np.lib.stride_tricks.sliding_window_view(twice.ravel(), units)
    for _ in range(POWER_ITERATIONS):
        twice[:] = x
        x = np.einsum("ki,ki->i", diagonals, shifted[shifts])
        growth.append(np.sqrt(x @ x))
        x /= growth[-1]
    return shifts, diagonals / np.exp(np.mean(np.log(growth[POWER_ITERATIONS // 3 :])))
