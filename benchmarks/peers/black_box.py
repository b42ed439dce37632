"""`python black_box.py PEER RECORDS.npz ANSWERS.npy`: a peer's simulations of a test run, after training for a time.

This is a script, because jax-sysid needs an older JAX than echolens does, and so an environment of its own.
"""

import sys
from collections.abc import Iterator
from itertools import count
from time import process_time

import numpy as np

START_SAMPLES = 50
UNITS = 8
FIRST_EVALUATIONS = 100
# The lags of the output and of the input, the polynomial's degree and its number of terms, cheapest first.
POLYNOMIALS = [
    (2, 2, 2, 10),
    (2, 2, 3, 15),
    (3, 3, 3, 15),
    (5, 5, 2, 30),
    (4, 4, 3, 40),
    (10, 10, 2, 60),
    (6, 6, 3, 80),
]


def jax_sysid(u, y, test_u, opening, order: int, seconds: float) -> Iterator[np.ndarray]:
    """The residual network of its manual, from its own linear model, by Adam and then L-BFGS until the time is up."""
    import jax.numpy as jnp
    from jax_sysid.models import LinearModel, Model

    def state(x, u, params):
        a, b, _, _, outer, inner, bias, constant = params[:8]
        return a @ x + b @ u + outer @ jnp.tanh(inner @ jnp.append(x, u) + bias) + constant

    def output(x, u, params):
        (c, d), (outer, inner, bias, constant) = params[2:4], params[8:]
        return c @ x + d @ u + outer @ jnp.tanh(inner @ jnp.append(x, u) + bias) + constant

    end, rng = process_time() + seconds, np.random.default_rng(0)
    linear = LinearModel(order, 1, 1, feedthrough=True)
    linear.loss(rho_x0=1e-6, rho_th=1e-6)
    linear.optimization(adam_epochs=0, lbfgs_epochs=200, iprint=-1)
    linear.fit(y[:10_000], u[:10_000])
    params = [*linear.ssdata()]
    for rows in order, 1:
        params += [
            np.zeros((rows, UNITS)),
            rng.normal(0, 0.5, (UNITS, order + 1)),
            rng.normal(0, 0.5, UNITS),
            np.zeros(rows),
        ]
    model = Model(order, 1, 1, state_fcn=state, output_fcn=output)
    model.init(params=params)
    model.loss(rho_x0=1e-8, rho_th=1e-8)
    evaluations = FIRST_EVALUATIONS
    for attempt in count():
        began = process_time()
        model.optimization(adam_epochs=0 if attempt else evaluations // 2, lbfgs_epochs=evaluations, iprint=-1)
        model.fit(y, u)
        judging = process_time()
        for start in np.zeros(order), model.learn_x0(test_u[:START_SAMPLES], opening, verbosity=False):
            yield np.ravel(model.predict(start, test_u)[0])
        end += process_time() - judging
        if attempt and process_time() > end:  # one round is mostly compilation, so it always gets a second
            return
        evaluations = max(FIRST_EVALUATIONS, int(evaluations * (end - process_time()) / (judging - began)))


def sysidentpy(u, y, test_u, opening, order: int, seconds: float) -> Iterator[np.ndarray]:
    """Polynomial NARX models by FROLS, of growing size until the time is up. Simulating them is not counted."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    for output_lags, input_lags, degree, terms in POLYNOMIALS:
        began = process_time()
        settings = {"order_selection": False, "estimator": LeastSquares(), "basis_function": Polynomial(degree)}
        model = FROLS(ylag=output_lags, xlag=input_lags + 1, n_terms=terms, **settings)
        model.fit(X=np.roll(u, -1), y=y)  # it has no lag 0, so the input comes a sample early
        seconds -= process_time() - began
        first = START_SAMPLES - model.max_lag
        yield np.append(opening[:first], model.predict(X=np.roll(test_u, -1)[first:], y=opening[first:]))
        if seconds < 0:
            return


if __name__ == "__main__":
    peer, records = {"jax-sysid": jax_sysid, "SysIdentPy": sysidentpy}[sys.argv[1]], np.load(sys.argv[2])
    u, y = records["u"], records["y"]
    pairs = (u, u), (y, y), (records["test_u"], u), (records["opening"], y)
    scaled = [((signal - like.mean()) / like.std())[:, None] for signal, like in pairs]
    answers = list(peer(*scaled, int(records["order"]), float(records["seconds"])))
    np.save(sys.argv[3], y.mean() + y.std() * np.array(answers))
