"""From recordings to a `NonlinearModel`."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import least_squares

from echolens import Floats, InputError, Recording, one_blas_thread, worst
from echolens_plugins.identifiers.nonlinear.coverage import Coverage
from echolens_plugins.identifiers.nonlinear.findings import findings
from echolens_plugins.identifiers.nonlinear.fitting import TrainedNetworks, fit_networks
from echolens_plugins.identifiers.nonlinear.model import NonlinearModel, Origin
from echolens_plugins.identifiers.nonlinear.network import NonlinearRnn
from echolens_plugins.identifiers.nonlinear.stretches import common_interval, signals, unbroken

FEWEST_SAMPLES = 100  # of each output: five to a held-out block
MOST_SIGNALS = 12  # inputs and outputs together; the cost of training grows with about the fourth power of their number
TIE_BREAK = 1e-4  # picks the state nearest the mean where rest is not unique, as for an integrator


def identify_network(
    recordings: Sequence[Recording], networks: int | None, max_order: int, max_units: int, seed: int
) -> NonlinearModel:
    last = recordings[-1]
    if (count := len(last.measured) + len(last.inputs)) > MOST_SIGNALS:
        raise InputError(
            f"`nonlinear_rnn` takes {MOST_SIGNALS} inputs and outputs in all, not {count}. "
            "Name fewer, or fit each output alone."
        )
    dt = common_interval(recordings)
    runs = [part for recording in recordings for part in unbroken(recording, dt)]
    for name in last.measured:
        if (count := sum(np.isfinite(run.measured[name]).sum() for run in runs)) < FEWEST_SAMPLES:
            raise InputError(
                f"A network needs {FEWEST_SAMPLES} samples of {name!r} at which the inputs are known, and there are "
                f"{count}. Use a longer record, or the default identifier."
            )
    with one_blas_thread():
        trained = fit_networks(runs, networks, max_order, max_units, seed)
    u, y = map(np.vstack, zip(*map(signals, runs), strict=True))
    scaling, fits = trained.scaling, trained.fits
    coverage = Coverage.of(u, np.where(np.isnan(fits[0].errors), np.nan, y))
    found = list(findings(runs, trained, coverage, last.noise))

    def by_output(values: Floats) -> dict[str, float]:
        return dict(zip(last.measured, (np.sqrt(values) * scaling.output_sd).tolist(), strict=True))

    fitted = (np.median([scaling.readings(fit.runs[n].outputs) for fit in fits], axis=0) for n in range(len(runs)))
    fresh, end = _origins(trained, u, signals(runs[-1])[0])
    return NonlinearModel(
        networks=tuple(fit.network for fit in fits),
        scaling=scaling,
        coverage=coverage,
        held_out_rmse=by_output(trained.chosen.mean_square),
        linear_rmse=by_output(trained.linear.mean_square),
        noise=np.median([fit.noise for fit in trained.chosen.fits], axis=0),
        span=runs[-1].t[[0, -1]],
        fresh=fresh,
        end=end,
        outputs=tuple(last.measured),
        inputs=tuple(last.inputs),
        dt=dt,
        time_unit=last.time_unit,
        verdict=worst(verdict for verdict, _ in found),
        warnings=tuple(warning for _, warning in found),
        runs=tuple(
            (run, dict(zip(run.measured, table.T, strict=True))) for run, table in zip(runs, fitted, strict=True)
        ),
        tried=tuple((order, units, float(np.exp(loss))) for order, units, loss in trained.tried),
    )


def _origins(trained: TrainedNetworks, u: Floats, last: Floats) -> tuple[Origin, Origin]:
    """Rest is at zero for an input that reached zero, and else at its mean. `last` holds the last run's inputs."""
    rows, fits = trained.scaling.longest_lag + 1, trained.fits
    rest = np.tile(np.where(u.min(axis=0) * u.max(axis=0) <= 0, 0, u.mean(axis=0)), (rows, 1))
    drive = trained.scaling.drive(rest)[0]
    states = [_steady_state(fit.network, drive) if u.size else fit.starts[-1] for fit in fits]
    recent = last[np.arange(len(last) - rows, len(last)).clip(0)]
    return Origin(states, rest), Origin([fit.runs[-1].states[-1].copy() for fit in fits], recent)


def _steady_state(network: NonlinearRnn, drive: Floats) -> Floats:
    def change(state: Floats) -> Floats:
        return np.append(network(state, drive, np)[0] - state, TIE_BREAK * state)

    return np.asarray(least_squares(change, np.zeros(network.order), gtol=None).x)
