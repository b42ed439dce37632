"""All that a reconstruction has learned about its system and sensors, as the model of a filter and of simulations."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag
from scipy.special import ndtr, stdtrit

from echolens.arrays import Floats
from echolens.dynamics.equations import Equations
from echolens.inference.noise import SensorNoise
from echolens.observers.kalman.model import Numbers, StochasticModel, Structure
from echolens.results import Z95
from echolens.steps.reconstruct.result import Reconstruction

FAINTEST = 1e-4  # of a signal's standard deviation: less noise is not believed, or rounding would be an alarm
WIDER = 0.5  # of each state's variance in the record, added since a new record may start where this one never was
VAGUEST = 0.5  # of a parameter: the linear picture of a wider interval means nothing
LEAST_COUNT = 0.25  # added to a count's variance, for the long tail of a small one
OUTLIERS_IN_SUCCESSION = 2
RARE_GAPS = 2  # so many of an input's longest intervals are taken for gaps, and the rest for its habit
MEMORY = 0.7  # of the time in which the states change by their standard deviation; results are flat from 0.3 to 2
CORRECTIONS = ("gain", "offset", "delay", "lag")  # of a sensor
AT_ONCE = 1e300  # a rate


class Nuisance(NamedTuple):
    kind: str
    place: int
    variance: float
    forgetting: float = 0.0
    diffusion: float = 0.0


@np.errstate(divide="ignore")
def stochastic_model(fit: Reconstruction) -> StochasticModel:
    system, sensors = fit.system, tuple(fit.measured)
    intervals = np.diff(fit.t)[np.diff(fit.run) == 0]
    intervals = intervals[intervals > 0]
    dt = float(np.median(intervals))
    amounts = {
        kind: np.array([_amount(fit, kind, name, float(kind == "gain")) for name in sensors]) for kind in CORRECTIONS
    }
    lagging, delayed = (tuple(np.flatnonzero(amounts[kind]).tolist()) for kind in ("lag", "delay"))
    parameters, values, doubt = _parameters(fit)
    others = _other_nuisances(fit)
    nuisances = [*parameters, *others]
    lagged = [(fit.fitted[sensors[k]] - amounts["offset"][k]) / amounts["gain"][k] for k in lagging]
    path = np.nan_to_num([*(fit.states[name] for name in system.states), *lagged])
    spread = np.where(np.ptp(path, axis=1) > 0, path.std(axis=1), np.abs(path[:, 0]) + (path[:, 0] == 0))
    unsure = [np.mean(fit.sd[name] ** 2) if name in fit.sd else 0.0 for name in system.states]
    widened = np.diag(WIDER * spread**2 + np.pad(np.nan_to_num(unsure, posinf=0), (0, len(lagged))))
    steps = (np.diff(path)[:, np.diff(fit.run) == 0] / spread[:, None]) ** 2

    def by_entry(of_states: list[float], of_nuisances: list[float]) -> Floats:
        return np.array([*of_states, *[0.0] * len(lagged), *of_nuisances], float)

    bounds = [system.unknowns[name].bounds if name in fit.parameters else (-np.inf, np.inf) for name in system.defaults]
    mean = np.pad(path.mean(axis=1), (0, len(nuisances)))
    covariance = block_diag(np.cov(path) + widened, doubt, np.diag([each.variance for each in others]))
    numbers = Numbers(
        substeps=np.array(fit.scheme.substeps),
        values=values,
        value_bounds=np.reshape(bounds, (-1, 2)).T.astype(float),
        state_bounds=system.state_bounds.astype(float),
        mean=mean,
        covariance=covariance,
        centres=np.empty((0, *mean.shape)),
        spreads=np.empty((0, *covariance.shape)),
        diffusion=by_entry(
            [fit.excess * fit.process_noise.get(name, 0.0) ** 2 for name in system.states],
            [each.diffusion for each in nuisances],
        ),
        saturation=by_entry(
            [fit.model_error.get(name, np.inf) ** 2 for name in system.states], [np.inf] * len(nuisances)
        ),
        forgetting=by_entry([0.0] * len(system.states), [each.forgetting for each in nuisances]),
        memory=np.array(MEMORY * dt / max(np.sqrt(steps.mean()), 1 / len(fit.t))),
        noise=np.transpose([_white_noise(fit, name) for name in sensors]),
        skips=np.array(float(OUTLIERS_IN_SUCCESSION * all(run.outliers == "drop" for run in fit.recordings))),
        allowance=np.ones(len(sensors)),
        **amounts,
    )
    lognormal = tuple(k for k, name in enumerate(sensors) if fit.noise_model.get(name) == "lognormal")
    corrected = any(each.kind in CORRECTIONS for each in others)
    direct = set(sensors) <= set(system.states) and not corrected
    kinds = tuple(each[:2] for each in nuisances)
    return StochasticModel(
        system=system,
        scheme=fit.scheme,
        structure=Structure(fit.scheme.method, sensors, kinds, lagging, delayed, lognormal, direct),
        numbers=numbers,
        dt=dt,
        longest_step=float(intervals.max()) if fit.scheme.method == "radau" else dt,
        inputs={name: _habits(fit, name) for name in system.inputs if any(name in r.inputs for r in fit.recordings)},
        conditions=_conditions(fit),
        clipping={name: ends for name in sensors if np.isfinite(ends := _range(fit, name)).any()},
        repeating=[found.signal for found in fit.corrections if found.kind == "repeats"],
    )


def _amount(fit: Reconstruction, kind: str, signal: str, otherwise: float = 0.0) -> float:
    return next((c.estimate.value for c in fit.corrections if (c.kind, c.signal) == (kind, signal)), otherwise)


def _parameters(fit: Reconstruction) -> tuple[list[Nuisance], Floats, Floats]:
    """Those in doubt on a new run, every parameter's value, and the covariance of the former.

    One that has a value for each run is as uncertain as the runs differ. One that drifts goes on as a random walk.
    """
    system, size, span = fit.system, len(fit.system.states), np.ptp(fit.t)
    drifts = {found.signal: found.estimate.value for found in fit.corrections if found.kind == "drift"}
    names, values = list(dict.fromkeys([*fit.parameters, *drifts])), fit.values
    covariance = np.zeros((len(names), len(names)))
    if fit.end_covariance is not None:
        count = len(fit.parameters)
        covariance[:count, :count] = np.nan_to_num(fit.end_covariance[size:, size:], posinf=0, neginf=0)
    most = np.array([VAGUEST * max(abs(values[name]), abs(system.values[name])) or np.inf for name in names])
    shrunk = np.minimum(most / np.sqrt(np.abs(covariance.diagonal())), 1)
    freedom = max(len(fit.recordings) - 1, 1)
    between = np.array(
        [np.var([run.value for run in fit.per_run[name]]) if name in fit.per_run else 0 for name in names]
    )
    between = between * _student(freedom) ** 2 * (1 + 2 / freedom)  # the predictive variance of one more run
    covariance = covariance * np.outer(shrunk, shrunk) + np.diag(between + [drifts.get(name, 0) ** 2 for name in names])
    nuisances = [
        Nuisance("parameter", list(system.defaults).index(name), variance, diffusion=drifts.get(name, 0) ** 2 / span)
        for name, variance in zip(names, covariance.diagonal(), strict=True)
    ]
    return nuisances, np.array([values[name] for name in system.defaults], float), covariance


def _other_nuisances(fit: Reconstruction) -> list[Nuisance]:
    sensors, inputs, found = list(fit.measured), list(fit.system.inputs), []
    for correction in fit.corrections:
        width = np.nan_to_num(correction.estimate.high - correction.estimate.low, posinf=0) / (2 * Z95)
        if correction.signal in sensors and correction.kind in CORRECTIONS:
            found.append(Nuisance(correction.kind, sensors.index(correction.signal), width**2))
        elif correction.kind == "offset":
            found.append(Nuisance("input", inputs.index(correction.signal), width**2))
    for name, levels in fit.noise_levels.items():
        if levels.colour:
            found.append(Nuisance("offset", sensors.index(name), levels.colour, 1 / levels.persistence))
    for place, name in enumerate(inputs):
        if stated := [run.noise.get(name, 0.0) for run in fit.recordings if name in run.inputs]:
            found.append(Nuisance("input", place, _amount(fit, "input noise", name, max(stated)) ** 2, AT_ONCE))
    return found


def _white_noise(fit: Reconstruction, name: str) -> list[float]:
    """The variance's coefficients. A level that rests on few samples may be too low, and is widened for that."""
    kind, samples = fit.noise_model.get(name), fit.measured[name][np.isfinite(fit.measured[name])]
    if kind == "poisson":
        return [LEAST_COUNT, 1.0, 0.0]
    white, growth, *_ = fit.noise_levels.get(name, SensorNoise(fit.noise.get(name, 0.0) ** 2))
    widening = _student(len(samples) - len(fit.parameters) / len(fit.measured)) ** 2 if name in fit.noise_levels else 1
    if kind == "lognormal":
        return [0.0, 0.0, widening * white + FAINTEST**2]
    return [widening * white + (FAINTEST * (samples.std() or abs(samples[0]) or 1)) ** 2, 0.0, widening * growth]


def _student(freedom: float) -> float:
    """How much wider a 95% interval is for a deviation that was itself estimated."""
    return float(stdtrit(max(freedom, 2), float(ndtr(Z95))) / Z95)


def _range(fit: Reconstruction, name: str) -> list[float]:
    limits = [c.estimate.value for c in fit.corrections if (c.kind, c.signal) == ("clipping", name)]
    middle = np.nanmean(fit.measured[name])
    return [
        max((x for x in limits if x < middle), default=-np.inf),
        min((x for x in limits if x > middle), default=np.inf),
    ]


def _habits(fit: Reconstruction, name: str) -> list[float]:
    runs = [(run.t, run.inputs[name]) for run in fit.recordings if name in run.inputs]
    logged = [(t[np.isfinite(u)], u[np.isfinite(u)]) for t, u in runs]
    values = np.concatenate([u for _, u in logged])
    waits, changes = (np.concatenate([np.diff(pair[k]) for pair in logged]) for k in (0, 1))
    if not waits.any():
        return [float(values.mean()), float(values.var()), float(np.ptp(fit.t)), 0.0]
    usual = float(np.sort(waits)[-1 - min(RARE_GAPS, len(waits) // 10)] or waits.max())
    change = max(np.mean(changes**2), np.mean(changes[waits >= usual / 2] ** 2))
    return [float(values.mean()), float(values.var()), usual, float(change)]


def _conditions(fit: Reconstruction) -> dict[str, float | None]:
    """A condition that only sets the start is of no use to a filter, which finds the states from the samples."""
    system = fit.system
    parts = [part.tree for event in system.state_events for part in (*event.times, *event.amounts.values())]
    parts += [*(sensor.tree for sensor in system.sensors.values()), *(d.lag for d in system.vocabulary.delays.values())]
    used = system.vocabulary.sources(*system.formula_trees, *parts)
    found = {name: {run.conditions[name] for run in fit.recordings} for name in system.options.conditions}
    return {
        name: min(values) if len(values) == 1 else None
        for name, values in found.items()
        if name in used or type(system) is not Equations
    }
