"""Draw an experiment: the system, its constants and start, the sampling, the inputs and the noise level."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
from numpy.random import Generator

from benchmarks.scoreboard.reconstruct.models import Model
from benchmarks.scoreboard.reconstruct.truth import Drive, Run, Signals, Unsuitable, Waves

T = TypeVar("T")

SAMPLES_A_PACE = 6  # at the least
LONG, LONG_KEPT = 2000, 0.25  # long records cost most, so only this share of their draws is kept
MOST_KNOTS = 80
TONES, SAMPLES_A_TONE = 4, 15  # of a smooth input; the second is for one period, at the least


@dataclass(frozen=True)
class Study:
    """Runs of one system, and what the experimenter knows of them. Its signals are the runs' end to end."""

    runs: list[Run]
    measured: list[str]
    unknown: list[str]
    told: list[str]
    """States whose start is known."""
    snr_db: float
    per_run: tuple[str, ...] = ()

    @property
    def run(self) -> Run:
        return self.runs[0]

    @property
    def model(self) -> Model:
        return self.run.model

    @property
    def dt(self) -> float:
        return float(np.median(np.diff(np.unique(self.run.t))))

    @cached_property
    def states(self) -> Signals:
        return joined([run.states for run in self.runs])

    @cached_property
    def signals(self) -> Signals:
        return joined([run.read(self.measured, run.states) for run in self.runs])

    @cached_property
    def sd(self) -> Signals:
        """Of white noise at `snr_db`, for each sample."""
        share = 10 ** (-self.snr_db / 20)
        return {name: np.full(len(signal), share * signal.std()) for name, signal in self.signals.items()}

    def changed(self, values: dict[str, float] | None = None, unknown: Sequence[str] = (), **parts: Any) -> "Study":
        """With more values and unknowns, and other parts, in every run."""
        runs = [replace(run, values=run.values | (values or {}), **parts) for run in self.runs]
        return replace(self, runs=runs, unknown=[*self.unknown, *unknown])


def draw_study(
    rng: Generator,
    models: Sequence[Model],
    samples: tuple[int, int] = (10, 20_000),
    snr_db: tuple[float, float] = (10, 60),
    *,
    clean: float = 0,
    uneven: float = 0.35,
    finer: float = 1,
    runs: int = 1,
) -> Study:
    """`clean` and `uneven` are chances. `finer` asks for that many times the fewest samples a pace."""
    model = pick(rng, models)
    view, count = pick(rng, model.views), draw_length(rng, *samples)
    values = {name: value * model.scatter ** rng.uniform(-1, 1) for name, value in model.parameters.items()}
    if model.chaotic:
        span = model.pace * min(count / log_uniform(rng, 15, 100), model.paces[1])
    else:
        span = model.pace * min(log_uniform(rng, *model.paces), count / (SAMPLES_A_PACE * finer))
    drawn = [_run(rng, model, values, _times(rng, count, span, rng.random() < uneven)) for _ in range(runs)]
    unknown = [name for name in values if name not in view.known.split()]
    snr = np.inf if rng.random() < clean else rng.uniform(*snr_db)
    return Study(drawn, view.measured.split(), unknown, view.told.split(), snr)


def draw_length(rng: Generator, fewest: int, most: int) -> int:
    count = round(log_uniform(rng, fewest, most))
    return count if count <= LONG or rng.random() < LONG_KEPT else draw_length(rng, fewest, most)


def noisy(rng: Generator, signals: Signals, sd: Signals) -> Signals:
    """A sample whose deviation is infinite is missing."""
    return {name: rng.normal(signals[name], np.where(np.isinf(sd[name]), np.nan, sd[name])) for name in signals}


def joined(parts: Sequence[Signals]) -> Signals:
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def either_sign(rng: Generator, low: float, high: float) -> float:
    return pick(rng, (-1, 1)) * log_uniform(rng, low, high)


def pick(rng: Generator, choices: Sequence[T]) -> T:
    return choices[rng.integers(len(choices))]


def _times(rng: Generator, count: int, span: float, uneven: bool) -> np.ndarray:
    """Uneven intervals run from slight jitter to nearly those of random arrivals."""
    steps = 0.05 + rng.gamma(log_uniform(rng, 1.5, 30), size=count - 1) if uneven else np.ones(count - 1)
    return np.r_[0, np.cumsum(steps)] * (span / steps.sum())


def _run(rng: Generator, model: Model, values: dict[str, float], t: np.ndarray) -> Run:
    start = {state: rng.uniform(*model.start.get(state, (0, 0))) for state in model.equations}
    shape = pick(rng, (partial(_drive, held=True), partial(_drive, held=False), _waves))
    drives = {name: shape(rng, t, model.pace, levels) for name, levels in model.inputs.items()}
    run = Run(model, values | start, t, drives)
    return _on_attractor(rng, run) if model.chaotic else run


def _drive(rng: Generator, t: np.ndarray, pace: float, levels: tuple[float, float], held: bool) -> Drive:
    """Its knots are samples, so the logged column describes it exactly."""
    count = int(np.clip(t[-1] / pace * log_uniform(rng, 0.7, 4), 4, min(MOST_KNOTS, len(t) - 1)))
    knots = np.r_[0, np.sort(rng.choice(t[1:], count, replace=False))]
    return Drive(knots, rng.uniform(*levels, count + 1), held)


def _waves(rng: Generator, t: np.ndarray, pace: float, levels: tuple[float, float]) -> Waves:
    fastest = 2 * np.pi / max(pace / 2, SAMPLES_A_TONE * t[-1] / len(t))
    tones = [(fastest * log_uniform(rng, 0.1, 1), rng.uniform(0, 2 * np.pi)) for _ in range(TONES)]
    return Waves(sum(levels) / 2, (levels[1] - levels[0]) / (2 * TONES), tones)


def _on_attractor(rng: Generator, run: Run) -> Run:
    """Some parameters near the published ones have none, and the flow comes to rest."""
    settling = run.at(run.model.pace * np.linspace(15, rng.uniform(25, 40), 100), 1e-7)
    if settling["x"].std() < 0.05:
        raise Unsuitable
    return replace(run, values=run.values | {state: path[-1] for state, path in settling.items()})
