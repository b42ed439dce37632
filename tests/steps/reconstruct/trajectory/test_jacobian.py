from dataclasses import replace

import jax
import numpy as np
import pytest

import echolens
from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory import stacks
from echolens.steps.reconstruct.trajectory.descent import loosest
from echolens.steps.reconstruct.trajectory.problem import Point, Problem

NUDGE = 1e-6


@pytest.mark.parametrize("size", [4, 9])
@pytest.mark.parametrize("sensor", ["x2", "power"])
@pytest.mark.parametrize("memory", [0.0, 0.6])
def test_agrees_with_differences_of_the_residuals(size, sensor, memory, blocks, monkeypatch):
    monkeypatch.setattr(stacks, "SPAN_NUMBERS", 1)
    rng, count = np.random.default_rng(0), 20
    system = echolens.create(
        "system", "lorenz96", size=size, parameters={"F": {"guess": 8}}, sensors={"power": "F * x2 * x3"}
    )
    samples = np.where(rng.random((2, 2, count // 2)) < 0.2, np.nan, rng.normal(size=(2, 2, count // 2)))
    runs = [echolens.Recording(np.arange(count // 2) / 50, {"x1": a, sensor: b}) for a, b in samples]
    with jax.enable_x64(True):
        problem = Problem.of(runs, system)
        point = Point(rng.normal(size=(count, size)), problem.guess)
        objective = loosest(problem, Scheme("rk4"), point)
        objective = replace(objective, levels=replace(objective.levels, memory=np.array([memory, memory / 2])))
        jacobian = objective.linearise(point)

        def slope(states, values):
            ends = (Point(point.states + h * states, point.values + h * values) for h in (NUDGE, -NUDGE))
            return np.subtract(*(objective.linearise(end).residuals for end in ends)).ravel() / (2 * NUDGE)

        dense = np.array([slope(unit, 0) for unit in np.eye(count * size).reshape(-1, count, size)]).T
        by_unknown = slope(0, 1)

    def assert_close(found, expected):
        np.testing.assert_allclose(np.ravel(found), np.ravel(expected), atol=1e-6 * np.abs(expected).max())

    columns, shifts = rng.normal(size=jacobian.columns.shape), rng.normal(size=(count, size, 2))
    root = rng.normal(size=(count * size,) * 2)
    assert_close(jacobian.columns[..., 0], by_unknown)
    assert_close(jacobian.remainder(columns, shifts), columns.reshape(-1, 2) - dense @ shifts.reshape(-1, 2))
    assert_close(jacobian.pull(columns), dense.T @ columns.reshape(-1, 2))
    assert_close(jacobian.blocks(slice(0, count)), blocks(dense.T @ dense, size))
    assert_close(jacobian.leverage(*blocks(root @ root.T, size)), np.sum((dense @ root) ** 2, axis=1))
