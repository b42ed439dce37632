import numpy as np
import pytest
from threadpoolctl import threadpool_info

import echolens
from echolens import threads


def test_results_keep_their_order_and_errors_arrive(monkeypatch):
    monkeypatch.setattr(threads, "THREADS", 3)
    assert echolens.in_parallel(lambda k: echolens.in_parallel(abs, [-k, k]), range(9)) == [[k, k] for k in range(9)]
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        echolens.in_parallel(np.log, [1.0, 0.0])


def test_a_long_record_gives_one_model_on_any_number_of_threads(monkeypatch):
    t = np.arange(250_000) * 1e-3
    y = np.exp(-0.01 * t) * np.cos(7 * t) + np.cos(30 * t) + np.random.default_rng(0).normal(size=len(t))
    summaries = []
    for count in 1, 4:
        monkeypatch.setattr(threads, "THREADS", count)
        summaries.append(echolens.identify(echolens.Recording(t, {"y": y})).summary())
    assert summaries[0] == summaries[1]
    assert summaries[0]["order"] == 4


def test_calls_that_overlap_leave_blas_as_they_found_it():
    def counts():
        return [library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"]

    with echolens.one_blas_thread():
        pass
    before, first, second = counts(), echolens.one_blas_thread(), echolens.one_blas_thread()
    first.__enter__(), second.__enter__()
    first.__exit__(None, None, None)
    assert set(counts()) == {1}
    second.__exit__(None, None, None)
    assert counts() == before
