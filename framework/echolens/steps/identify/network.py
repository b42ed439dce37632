"""The linear recurrent network of Hossain (2018), eq. 2 and 3."""

import equinox as eqx
import jax
from jax import Array
from jax.typing import ArrayLike


class LinearRnn(eqx.Module):
    """x[n + 1] = a x[n] + b u[n] and y[n] = c x[n] + d u[n]."""

    a: ArrayLike
    b: ArrayLike
    c: ArrayLike
    d: ArrayLike

    def __call__(self, initial: ArrayLike, inputs: ArrayLike) -> Array:
        """The outputs, a row a sample. So has `inputs`, with no columns if there is no input."""
        a, b, c, d, u = map(jax.numpy.asarray, (self.a, self.b, self.c, self.d, inputs))
        _, states = jax.lax.scan(lambda x, push: (a @ x + push, x), jax.numpy.asarray(initial), u @ b.T)
        outputs: Array = states @ c.T + u @ d.T
        return outputs
