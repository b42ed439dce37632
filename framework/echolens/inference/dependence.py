"""Whether errors that no linear filter predicts are predictable all the same: Ramsey's RESET test."""

from itertools import combinations_with_replacement
from math import log

import numpy as np

from echolens.arrays import Floats

MOST_SAMPLES = 5000  # enough to measure a share to 2%


def nonlinear_share(errors: Floats, causes: Floats) -> float:
    """The share of the variance of `errors` that squares and cubes of the `causes`, a row each, explain.

    It is zero unless the score test, in White's form for errors of any size, passes BIC.
    """
    every = slice(None, None, len(errors) // MOST_SAMPLES + 1)
    errors, causes = errors[every], causes[:, every]
    causes = (causes - causes.mean(axis=1, keepdims=True)) / (causes.std(axis=1, keepdims=True) + np.finfo(float).tiny)
    terms = [*combinations_with_replacement(causes, 2), *combinations_with_replacement(causes, 3)]
    linear, powers = np.column_stack([np.ones(len(errors)), *causes]), np.array([np.prod(t, axis=0) for t in terms]).T
    both = np.column_stack([errors, powers])
    both -= linear @ np.linalg.lstsq(linear, both)[0]
    errors, powers = both[:, 0], both[:, 1:]
    scores = powers * errors[:, None]
    statistic = (scores @ np.linalg.lstsq(scores, np.ones(len(errors)))[0]).sum()
    if statistic < len(terms) * log(len(errors)) / 2 + 2 * log(len(errors)):
        return 0.0
    return float(errors @ powers @ np.linalg.lstsq(powers, errors)[0] / (errors @ errors))
