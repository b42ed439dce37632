"""PySINDy, told the true degree, with its threshold and window picked for each record by the truth."""

import warnings
from collections.abc import Callable, Iterator

import numpy as np
import pysindy as ps

from benchmarks.attractors import monomial
from benchmarks.puzzles import Puzzle
from echolens import Floats

THRESHOLDS = np.geomspace(0.01, 3, 16)  # on the coefficients themselves
SHARES = np.geomspace(0.003, 0.3, 12)  # of the rates' norm, on those of normalised columns
WINDOWS = (11, 25, 51, 101)  # samples
TEST_FUNCTIONS, MODELS = 200, 20

Regression = tuple[Floats, Floats, list[str]]


def smoothed(t: Floats, x: Floats, library: ps.PolynomialLibrary, window: int) -> Regression:
    differences = ps.SmoothedFiniteDifference(smoother_kws={"window_length": window})
    rates = differences(x, t)
    return library.fit_transform(differences.smoothed_x_), rates, library.get_feature_names(list("xyzw")[: x.shape[1]])


def weak(t: Floats, x: Floats, library: ps.PolynomialLibrary, window: int) -> Regression:
    np.random.seed(0)  # noqa: NPY002  # it draws its windows from the global generator
    form = ps.WeakPDELibrary(library, spatiotemporal_grid=t, K=TEST_FUNCTIONS, H_xt=window * (t[1] - t[0]) / 2)
    columns = form.fit_transform(x)
    return columns, form.convert_u_dot_integral(x), form.get_feature_names(list("xyzw")[: x.shape[1]])


def plain(rates: Floats) -> Iterator[ps.STLSQ]:
    yield from (ps.STLSQ(threshold, alpha=1e-12) for threshold in THRESHOLDS)
    size = np.linalg.norm(rates, axis=0).mean()
    yield from (ps.STLSQ(share * size, alpha=1e-12, normalize_columns=True) for share in SHARES)


def bagged(rates: Floats) -> Iterator[ps.EnsembleOptimizer]:
    for threshold in THRESHOLDS:
        yield ps.EnsembleOptimizer(ps.STLSQ(threshold, alpha=1e-12), bagging=True, n_models=MODELS)


METHODS: dict[str, tuple[Callable[..., Regression], Callable[[Floats], Iterator]]] = {
    "smoothed differences": (smoothed, plain),
    "weak form": (weak, plain),
    "weak form with an ensemble": (weak, bagged),
}


def solves(method: str, puzzle: Puzzle) -> bool:
    """Whether any tuning gives exactly the true terms."""
    with warnings.catch_warnings(action="ignore"):
        return puzzle.wanted in answers(method, puzzle)


def answers(method: str, puzzle: Puzzle) -> Iterator[set[tuple[str, str]]]:
    (regression, optimisers), measured = METHODS[method], puzzle.recording.measured
    degree = max(len(factors) for _, factors in puzzle.wanted)
    for window in WINDOWS:
        x = np.column_stack(list(measured.values()))
        columns, rates, names = regression(puzzle.recording.t, x, ps.PolynomialLibrary(degree), window)
        factors = [monomial(name.replace(" ", " * ").replace("^", "**")) for name in names]
        for optimiser in optimisers(np.asarray(rates)):
            rows, kept = np.nonzero(optimiser.fit(np.asarray(columns), np.asarray(rates)).coef_)
            yield {(list(measured)[row], factors[k]) for row, k in zip(rows, kept, strict=True)}
