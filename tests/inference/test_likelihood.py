"""The likelihood and the smoothed states of linear systems, against Gaussian conditioning written out in full."""

import numpy as np
import pytest
from scipy.linalg import expm
from scipy.stats import multivariate_normal

import echolens


def discretised(a, q, dt):
    """F and Q, by Van Loan's method."""
    size = len(a)
    block = expm(dt * np.block([[-a, np.diag(q**2)], [np.zeros((size, size)), a.T]]))
    return block[size:, size:].T, block[size:, size:].T @ block[:size, size:]


def prior(a, q, t, start, start_variance):
    """The mean and the covariance of all the states at all the times."""
    size = len(a)
    means, covariance = [start], np.zeros((len(t), size, len(t), size))
    covariance[0, :, 0] = start_variance * np.eye(size)
    for k, dt in enumerate(np.diff(t), 1):
        f, added = discretised(a, q, dt)
        means.append(f @ means[-1])
        covariance[k, :, :k] = np.tensordot(f, covariance[k - 1, :, :k], 1)
        covariance[:k, :, k] = covariance[k, :, :k].transpose(1, 2, 0)
        covariance[k, :, k] = f @ covariance[k - 1, :, k - 1] @ f.T + added
    return np.ravel(means), covariance.reshape(len(t) * size, -1)


def errors(seed):
    """Of the log-likelihood and of the states. The stated deviations may only be wider than the exact ones."""
    rng = np.random.default_rng(seed)
    size, count = rng.integers(1, 5), rng.integers(20, 90)
    names, a = [f"y{k}" for k in range(size)], rng.normal(size=(size, size))
    a -= (np.linalg.eigvals(a).real.max() + rng.uniform(0.05, 1)) * np.eye(size)
    q = rng.uniform(0.05, 1, size) * (rng.permutation(size) <= rng.integers(size))
    t = np.append(0, np.cumsum(10 ** rng.uniform(-1.5, 0) * rng.uniform(0.1, 2, count - 1)))
    start, sigma = rng.normal(size=size), 10 ** rng.uniform(-2, -0.5, size)
    mean, covariance = prior(a, q, t, start, 0)
    seen = (rng.random((count, size)) < 0.85) & (rng.permutation(size) <= rng.integers(size))
    samples = rng.multivariate_normal(mean, covariance, method="eigh").reshape(count, size)
    samples = np.where(seen, rng.normal(samples, sigma), np.nan)

    rows = np.flatnonzero(seen)
    spread = covariance[np.ix_(rows, rows)] + np.diag(np.tile(sigma**2, count)[rows])
    gain = np.linalg.solve(spread, covariance[rows]).T
    smoothed = mean + gain @ (samples[seen] - mean[rows])
    sd = np.sqrt(np.abs(np.diag(covariance - gain @ covariance[rows])))
    likelihood = multivariate_normal.logpdf(samples[seen], mean[rows], spread)

    system = echolens.Equations(
        equations={name: " + ".join(f"a{i}{j} * y{j}" for j in range(size)) for i, name in enumerate(names)},
        parameters={f"a{i}{j}": float(value) for (i, j), value in np.ndenumerate(a)},
        initial=dict(zip(names, start.tolist(), strict=True)),
        model_error=dict(zip(names, q.tolist(), strict=True)),
    )
    measured = {name: samples[:, k] for k, name in enumerate(names) if seen[:, k].any()}
    noise = {name: float(sigma[names.index(name)]) for name in measured}
    fit = echolens.reconstruct(echolens.Recording(t, measured, noise=noise, outliers="keep"), system, reservoir=None)
    states, stated = (np.transpose([table[name] for name in names]).ravel() for table in (fit.states, fit.sd))
    assert (stated > 0.999 * sd - 1e-6).all()
    return abs(fit.log_likelihood - likelihood), np.abs(states - smoothed).max()


@pytest.mark.parametrize("seeds", [range(4), pytest.param(range(4, 104), marks=pytest.mark.slow)], ids=["4", "100"])
def test_random_linear_systems_agree_with_the_exact_answer(seeds):
    assert np.max([errors(seed) for seed in seeds]) < 1e-4
