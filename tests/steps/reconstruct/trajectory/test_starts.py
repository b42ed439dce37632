"""The other starts, each on the kind of record that it is there for."""

import jax
import numpy as np
import pytest

import echolens
from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory import descent, starts
from echolens.steps.reconstruct.trajectory.filtering import filtered
from echolens.steps.reconstruct.trajectory.problem import Problem
from echolens.steps.reconstruct.trajectory.rehearsal import rehearsed


@pytest.mark.parametrize("start", [filtered, rehearsed])
def test_it_leads_to_chuas_constants(start):
    guesses = {"alpha": {"guess": 12}, "beta": {"guess": 23}}
    system = echolens.create("system", "chua", parameters=guesses)
    made = echolens.simulate(system, measured=["x"], dt=0.02, snr_db=20, integrator="rk4")
    with jax.enable_x64(True), np.errstate(all="ignore"):
        problem = Problem.of([made.recording], system)
        flat = starts.flat(problem)
        objective = descent.loosest(problem, Scheme("rk4"), flat)
        first = start(objective, flat, np.random.default_rng(0))
        fit = descent.from_states(objective, first)
    assert np.corrcoef(first.states[:, 2], made.truth["z"])[0, 1] > 0.9
    np.testing.assert_allclose(fit.point.values[:2], [15.6, 28], rtol=0.02)


def test_starts_that_fail_on_the_opening_are_not_tried_on_the_whole(monkeypatch):
    lengths = []

    def noting(objective, *arguments):
        lengths.append(len(objective.problem.grid))
        return filtered(objective, *arguments)

    monkeypatch.setattr("echolens.steps.reconstruct.trajectory.search.filtered", noting)
    lorenz, wrong = (echolens.create("system", "lorenz", parameters={"rho": rho}) for rho in (28, 26))
    made = echolens.simulate(lorenz, measured="xy", samples=8000, snr_db=20, integrator="rk4", discard=500)
    assert echolens.reconstruct(made.recording, wrong, reservoir=None).verdict == "poor_fit"
    assert 0 < max(lengths) < 8000
