"""The closed forms against Bayesian linear regression, written out."""

from itertools import combinations

import numpy as np
import pytest
from scipy.stats import multivariate_normal

from echolens.inference.terms.subsets import NARROWINGS, Quadratic

RNG = np.random.default_rng(0)
X = RNG.normal(size=(30, 6)) + RNG.normal(size=(30, 1))
Y = X[:, [1, 4]] @ [1.5, -1] + RNG.normal(size=30)
PRICES = np.arange(6.0)


def deviance(members):
    covariance = np.eye(30) + X[:, members] @ X[:, members].T
    return -2 * multivariate_normal(cov=covariance).logpdf(Y) - 30 * np.log(2 * np.pi) + PRICES[members].sum()


@pytest.fixture
def quadratic():
    """About coefficients that are wrong, which must not matter."""
    c = np.array([0.3, 1, 0, 0, 0, 0])
    left = Y - X @ c
    return Quadratic(X.T @ X + np.eye(6), c - X.T @ left, left @ left + c @ c, c, PRICES, np.arange(6))


def test_every_move_changes_the_deviance_as_the_evidence_does(quadratic):
    now, moves = quadratic.moves([0, 1, 3])
    assert now == pytest.approx(deviance([0, 1, 3]))
    for move in np.flatnonzero(np.isfinite(moves)).tolist():
        assert now + moves.flat[move] == pytest.approx(deviance(quadratic.moved([0, 1, 3], move)))


def test_a_mix_has_the_evidence_of_its_best_ridge_regression(quadratic):
    def ridged(share):
        scaled = X[:, :4] * [1, share, share, share]
        return -2 * multivariate_normal(cov=np.eye(30) + scaled @ scaled.T).logpdf(Y) - 30 * np.log(2 * np.pi)

    assert quadratic.mixed(frozenset([0, 1]), frozenset([1, 2, 3])) == pytest.approx(min(map(ridged, NARROWINGS)))


def test_the_search_finds_the_best_of_all_sets(quadratic):
    quadratic.explore([frozenset()])
    every = [list(members) for size in range(7) for members in combinations(range(6), size)]
    assert sorted(min(quadratic.seen, key=quadratic.seen.get)) == min(every, key=deviance)
