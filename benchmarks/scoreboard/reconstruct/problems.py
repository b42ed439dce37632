"""A study as it is put to echolens, and the judging of the answer."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.random import Generator

import echolens
from benchmarks.scoreboard.reconstruct.information import cramer_rao
from benchmarks.scoreboard.reconstruct.studies import Study, noisy
from benchmarks.scoreboard.reconstruct.truth import Drive, Signals, Unsuitable, Waves
from benchmarks.scoreboard.tally import Z95, Score, covers, deviations

ACCURACY = 1e-6  # of the truth, relative
VISIBLE = 4  # deviations by which a fault must show: no method can be blamed for one that the unknowns absorb
REACHES = {1.5: 0.35, 3: 0.3, 10: 0.2, 100: 0.15}  # the factor within which a problem's guesses lie, and its chance


@dataclass
class Truth:
    parameters: dict[str, Any]
    """A number, or a list with one for each run."""
    t: list[np.ndarray]
    states: list[Signals]
    """For each run."""
    shifted: Signals | None = None
    """The states by another channel's clock, where the record cannot say which clock is right."""
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Of parameters that changed during the record: any value within is right."""
    origins: dict[str, float] = field(default_factory=dict)
    """Of parameters that are known far better than `ACCURACY` of their size."""


@dataclass
class Problem:
    study: Study
    records: list[dict[str, Any]]
    """The arguments of each `Recording`."""
    settings: dict[str, Any]
    """The arguments of `Equations`."""
    truth: Truth
    answerable: bool
    about: dict[str, Any]

    def recordings(self) -> list[echolens.Recording]:
        return [echolens.Recording(**record) for record in self.records]

    def system(self) -> echolens.Equations:
        return echolens.Equations(**self.settings)

    def solve(self) -> echolens.Reconstruction:
        return echolens.reconstruct(self.recordings(), self.system(), reservoir=None)

    def judge(self, fit: echolens.Reconstruction) -> Score:
        """Clean records give no coverage, since the truth is then no better than the answer."""
        summary = fit.summary()
        errors, held = self._parameters(summary["parameters"])
        clocks = [self.truth.states, *([[self.truth.shifted]] if self.truth.shifted else [])]
        misses, shares = min((self._states(fit, runs) for runs in clocks), key=lambda found: max(found[0].values()))
        coverage = {"parameters": held, "states": shares} if np.isfinite(self.study.snr_db) else {}
        corrections = [f"[{found['kind']} of {found.get('signal')}]" for found in summary.get("corrections", [])]
        return Score(fit.verdict, errors | misses, coverage, " ".join([*corrections, *fit.warnings]))

    def _parameters(self, estimates: dict[str, Any]) -> tuple[dict[str, float], list[float]]:
        errors, held = {}, []
        for name, truth in self.truth.parameters.items():
            found = estimates[name]["runs"] if name in self.study.per_run else [estimates[name]]
            ends = [[estimate[key] for key in ("value", "low", "high")] for estimate in found]
            if name in self.truth.ranges:
                truth = np.clip(ends[0][0], *self.truth.ranges[name])
            pairs, origin = list(zip(np.atleast_1d(truth), ends, strict=True)), self.truth.origins.get(name, 0)
            errors[name] = max(deviations(true, *end, ACCURACY * abs(true - origin)) for true, end in pairs)
            if name not in self.truth.ranges:
                held.append(float(np.mean([covers(true, *end) for true, end in pairs])))
        return errors, held

    def _states(self, fit: echolens.Reconstruction, runs: list[Signals]) -> tuple[dict[str, float], list[float]]:
        """Rows that the answer adds, such as one at `start_time`, are not judged."""
        rows = [np.flatnonzero((fit.run == k) & np.isin(fit.t, t)) for k, t in enumerate(self.truth.t)]
        samples = [np.searchsorted(t, fit.t[some]) for t, some in zip(self.truth.t, rows, strict=True)]
        judged, errors, shares = np.concatenate(rows), {}, []
        for name in runs[0]:
            truth = np.concatenate([run[name][some] for run, some in zip(runs, samples, strict=True)])
            miss, sd = fit.states[name][judged] - truth, fit.sd[name][judged]
            if name in self.study.model.angles:
                miss = miss - 2 * np.pi * np.round(miss / (2 * np.pi))
            accuracy = ACCURACY * np.ptp(truth) + 100 * np.spacing(np.abs(truth).max())
            error = _rms(miss) / (_rms(sd) + accuracy)
            errors[name] = np.inf if np.isnan(error) else float(error)
            if (uncertain := np.maximum(sd, np.abs(miss)) > accuracy).any():
                shares.append(float(np.mean(np.abs(miss[uncertain]) <= Z95 * sd[uncertain])))
        return errors, shares


def pose(
    rng: Generator,
    study: Study,
    readings: Signals | None = None,
    *,
    sd: Signals | None = None,
    faulty: Signals | None = None,
    states: Signals | None = None,
    answerable: bool | None = None,
    **about: Any,
) -> Problem:
    """The problem of a study, with fresh guesses.

    `sd` is the noise, or what it is worth as white noise. `faulty` is what the sensors would show without noise, and
    `states` what the system did, where those differ from the study's. `readings` replaces the noisy samples.
    """
    sd, model, values = sd or study.sd, study.model, study.run.values
    if faulty or answerable is None:
        bound = cramer_rao(study, sd, faulty and {name: faulty[name] - study.signals[name] for name in faulty})
        answerable = bound.determined if answerable is None else answerable
        if faulty:
            about["fault_shows"] = round(bound.fault)
            if bound.fault < VISIBLE:
                raise Unsuitable
    readings = readings or noisy(rng, faulty or study.signals, sd)
    records = [
        {
            "t": run.t,
            "measured": {name: signal for name, signal in measured.items() if not np.isnan(signal).all()},
            "inputs": {name: drive(run.t) for name, drive in run.drives.items()},
        }
        for run, measured in zip(study.runs, _by_run(study, readings), strict=True)
    ]
    reach = float(rng.choice(list(REACHES), p=list(REACHES.values())))
    guesses = {name: {"guess": values[name] * reach ** rng.uniform(-1, 1), "min": 0} for name in study.unknown}
    settings = {
        "equations": model.equations,
        "parameters": {name: float(value) for name, value in values.items() if name not in model.equations} | guesses,
        "initial": {state: float(values[state]) for state in study.told},
        "inputs": list(model.inputs),
        **{key: part for key in ("define", "sensors", "tables") if (part := getattr(model, key))},
    }
    parameters = {name: values[name] for name in study.unknown}
    for name in study.per_run:
        parameters[name], guesses[name]["per_run"] = [run.values[name] for run in study.runs], True
    truth = Truth(parameters, [run.t for run in study.runs], _by_run(study, states or study.states))
    drawn = {
        "system": model.name,
        "measured": ",".join(study.measured),
        "samples": sum(len(run.t) for run in study.runs),
        "even": bool(np.ptp(np.diff(np.unique(study.run.t))) < 1e-6 * study.dt),
        "snr_db": round(study.snr_db) if np.isfinite(study.snr_db) else None,
        **({"input": _shape(study.run.drives["u"])} if model.inputs else {}),
        "unknowns": len(study.unknown),
        "reach": reach,
    }
    sizes = {key: float(f"{size:.3g}") if isinstance(size, float) else size for key, size in about.items()}
    return Problem(study, records, settings, truth, answerable, drawn | sizes)


def _by_run(study: Study, signals: Signals) -> list[Signals]:
    ends = np.cumsum([len(run.t) for run in study.runs])
    return [
        {name: signal[end - len(run.t) : end] for name, signal in signals.items()}
        for run, end in zip(study.runs, ends, strict=True)
    ]


def _shape(drive: Drive | Waves) -> str:
    return "smooth" if isinstance(drive, Waves) else "held" if drive.held else "ramps"


def _rms(values: np.ndarray) -> float:
    return np.sqrt(np.mean(np.square(values)))
