"""Whether an input only echoes the disturbances, through a controller, and so cannot show what the plant does."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens.arrays import Floats
from echolens.inference.grid import bridged
from echolens.inference.optimisation import Fit
from echolens.inference.unknowns import Quantity

ECHOED = 0.8  # of an input's variance
SAMPLES_A_WEIGHT = 10
MOST_LAGS, CONTROLLER_ORDER = 200, 3


def echoes(fit: Fit) -> list[str]:
    """The inputs that follow from the errors of prediction before them. One that follows a set point does not."""
    innovations = fit.solution.innovations(fit.solution.best_step)
    lags = min(len(innovations) // (SAMPLES_A_WEIGHT * innovations.shape[1]), MOST_LAGS // innovations.shape[1])
    if not fit.noise.stochastic or lags < CONTROLLER_ORDER:
        return []
    errors, latest, names = _past(innovations, lags), _past(innovations, CONTROLLER_ORDER + 1), []
    for name, u in _inputs(fit).items():
        # A misfit can follow the input, and then foretells a smooth one too. Only feedback foretells its surprises.
        own = _past(u[:, None], CONTROLLER_ORDER + 1)[:, :-1]
        surprises = _unexplained(u, np.hstack([own, latest])) < ECHOED * _unexplained(u, own) > 1e-6 * u.var()
        if surprises and _unexplained(u, errors) < (1 - ECHOED) * u.var():
            names.append(name)
    return names


def controlled(fit: Fit) -> list[str]:
    """The inputs that the latest samples predict far better than their own past does."""
    grid, names = fit.model.grid, []
    if len(grid) > SAMPLES_A_WEIGHT * (CONTROLLER_ORDER + 1) * (len(grid.sensors) + 1):
        samples = _past(np.transpose([bridged(grid.t, z) for z in grid.z.T]), CONTROLLER_ORDER + 1)
        for name, u in _inputs(fit).items():
            own = _past(u[:, None], CONTROLLER_ORDER + 1)[:, :-1]
            predicted = _unexplained(u, np.hstack([own, samples])) < (1 - ECHOED) * _unexplained(u, own)
            if predicted and not _immediate(fit, name):
                names.append(name)
    return names


def _immediate(fit: Fit, name: str) -> bool:
    """Whether a sample of this input has reached the sensors by its own time, so that they tell of it in any case."""
    model, point = fit.model.corrected(fit.point, [Quantity("offset", name, 0.0, 1.0)])
    read = model.linearise(point).slopes[..., -1].any()
    return bool(read or model.scheme.holds[model.system.inputs.index(name)] == "next")


def _inputs(fit: Fit) -> dict[str, Floats]:
    grid, inputs = fit.model.grid, {}
    for name in fit.model.driving:
        runs = [(grid.recordings[grid.run[nodes.start]], grid.t[nodes]) for nodes in grid.segments]
        if all(name in run.inputs for run, _ in runs):
            inputs[name] = np.concatenate([np.interp(t, run.t, bridged(run.t, run.inputs[name])) for run, t in runs])
    return inputs


def _past(signals: Floats, lags: int) -> Floats:
    """A row for each of the first 20,000 nodes with that many before it: their values of `signals`, its own last."""
    windows = sliding_window_view(signals[:20_000], lags, axis=0)
    return windows.reshape(len(windows), -1)


def _unexplained(signal: Floats, regressors: Floats) -> float:
    """The variance that least squares leaves of the end of `signal`."""
    target = signal[:20_000][-len(regressors) :]
    target, centred = target - target.mean(), regressors - regressors.mean(axis=0)
    left = target - centred @ np.linalg.lstsq(centred.T @ centred, centred.T @ target)[0]
    return float(left @ left / (len(left) - centred.shape[1]))
