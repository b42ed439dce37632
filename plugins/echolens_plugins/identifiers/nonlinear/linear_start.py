"""The linear model that training starts from, as a network with no units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from echolens import Floats, LinearModel, Recording, identify
from echolens_plugins.identifiers.nonlinear.network import NonlinearRnn
from echolens_plugins.identifiers.nonlinear.resizing import whitened
from echolens_plugins.identifiers.nonlinear.scaling import SignalScaling
from echolens_plugins.identifiers.nonlinear.stretches import Stretch, divided, signals
from echolens_plugins.identifiers.nonlinear.training import NetworkFit

FIRST_ORDER = 8  # higher orders are slow to try, and on a nonlinear record they mostly fit its harmonics
EARLIER_TAPS = 4  # a linear model takes for dead time what may be the faint beginning of a response
SHRINK = 1e-30  # keeps states of unknown size within the network's bound, and costs a linear one no digit
RESOLVED = 1e-2  # of the largest: a first state that shows less in the outputs is left to training


def linear_model(runs: Sequence[Recording], samples: int, max_order: int) -> LinearModel:
    """Of the liveliest parts of the record, about `samples` in all. A start needs no more."""
    parts = [(run, rows, signals(run)[1]) for run in runs for rows in divided(len(run), samples)]
    parts.sort(key=lambda part: -_liveliness(part[2][part[1]]))
    count = max(1, int(np.searchsorted(np.cumsum([rows.stop - rows.start for _, rows, _ in parts]), samples, "right")))
    chosen = [run.take(rows) for run, rows, _ in parts[:count]]
    chosen = chosen[:1] + [
        run for run in chosen[1:] if len(run) > len(chosen[0]) / 4 and _liveliness(signals(run)[1]) > -np.inf
    ]
    model: LinearModel = identify(chosen, max_order=min(FIRST_ORDER, max_order), stable=True)
    if model.verdict == "not_converged" and max_order > FIRST_ORDER:
        model = identify(chosen, max_order=max_order, stable=True)
    return model


def _liveliness(y: Floats) -> float:
    """The logarithm of the product of the outputs' sums of squares, which no unit reorders."""
    with np.errstate(divide="ignore"):
        return float(np.log(np.ma.masked_invalid(y).var(axis=0).filled(0) * len(y)).sum())


def taps(model: LinearModel, inputs: Sequence[str]) -> list[tuple[int, int]]:
    """Each input is read at its dead time, a few lags before, and one after, which shows how it moves in between."""
    lags = [_lag(model, name) for name in inputs]
    return [(number, lag) for number, last in enumerate(lags) for lag in range(max(last - EARLIER_TAPS, 0), last + 2)]


def _lag(model: LinearModel, name: str) -> int:
    return round(model.delay.get(name, 0) / model.dt)


def linear_fit(
    model: LinearModel, inputs: Sequence[str], scaling: SignalScaling, stretches: Sequence[Stretch]
) -> NetworkFit:
    """With white states, of which there is at least one."""
    a, b, c, d = model.system.discrete(model.dt)
    if not len(a):
        a, b, c = np.zeros((1, 1)), np.ones((1, b.shape[1])), np.zeros((len(c), 1))
    from_drive = np.zeros((len(model.inputs), scaling.taps.shape[1] + 1))
    for row, name in zip(from_drive, model.inputs, strict=True):
        number = inputs.index(name)
        tap = taps(model, inputs).index((number, _lag(model, name)))
        row[tap] = np.nan_to_num(scaling.input_sd[number], posinf=0)
        row[-1] = scaling.input_mean[number]
    states, outputs = np.hstack([a, SHRINK * b @ from_drive]), np.hstack([c / SHRINK, d @ from_drive])
    outputs[:, -1] += [*model.offset.values()] - scaling.output_mean
    linear = np.vstack([states, outputs / scaling.output_sd[:, None]])
    network = NonlinearRnn(linear, np.zeros((len(linear), 0)), np.zeros((0, linear.shape[1])), len(a))
    fit = NetworkFit(network, np.zeros((len(stretches), len(a))), stretches)
    return whitened(replace(fit, starts=np.array([_start(network, stretch) for stretch in stretches])))


def _start(network: NonlinearRnn, stretch: Stretch) -> Floats:
    """The steady state under the first input, corrected by least squares."""
    a, b = np.hsplit(network.linear[: network.order], [network.order])
    steady = np.linalg.lstsq(np.eye(len(a)) - a, b @ stretch.drive[0], rcond=1e-6)[0]
    run = network.run(steady, stretch.drive)
    free = network.slopes(run.states, stretch.drive)[stretch.trained][:, -len(a) :]
    sizes = np.where(free.any(axis=0), np.linalg.norm(free, axis=0), 1)
    correction = np.linalg.lstsq(free / sizes, stretch.errors(run.outputs)[stretch.trained], rcond=RESOLVED)[0]
    return np.asarray(steady - correction / sizes)
