"""Fresh problems for `identify`. SciPy makes each record, with the time in samples times a random interval.

An answer is judged on the gains, and on the frequency and damping of each mode or the rate of each decay that the
record can show. Its order is judged where every pole is one of those. Two lags that are reported as one complex pair
are judged on its frequency and damping, whose interval must then reach beyond critical damping.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import linalg, signal

import echolens
from benchmarks.scoreboard import Score, covers, deviations

KINDS = [
    "open_loop",
    "ring_down",
    "closed_loop",
    "ambient",
    "several_signals",
    "step_test",
    "forced_in_part",
    "draught",
    "coloured_noise",
    "drift",
    "clipping",
    "close_poles",
    "fast_pole",
    "noisy_input",
    "several_runs",
    "gaps_and_spikes",
    "closed_loop",
    "ambient",
    "fixed_set_point",
    "dead_time",
]
FINE = 10  # steps of the simulation in a sample, so that a dead time may be any tenth of one
VISIBLE = 100.0  # the χ² by which a pole must show, beside the best model without it


@dataclass
class Plant:
    """A sum of modes in continuous time, with a sample for the unit."""

    poles: list[complex]
    a: np.ndarray
    b: np.ndarray
    c: np.ndarray

    @classmethod
    def of(cls, poles: list[complex], inputs: int, outputs: int, rng: np.random.Generator) -> "Plant":
        blocks = [[[0, abs(p)], [-abs(p), 2 * p.real]] if p.imag else [[p.real]] for p in poles]

        def sizes(*shape: int) -> np.ndarray:
            return rng.uniform(0.5, 1.5, shape) * rng.choice([-1, 1], shape)

        b = [np.outer([0, abs(p)] if p.imag else [abs(p)], sizes(inputs)) for p in poles]
        c = [np.outer(sizes(outputs), [(-2 * p.real / abs(p)) ** 0.5, 0] if p.imag else [1]) for p in poles]
        return cls(poles, linalg.block_diag(*blocks), np.vstack(b), np.hstack(c))

    @property
    def gains(self) -> np.ndarray:
        return -self.c @ np.linalg.solve(self.a, self.b)

    def respond(self, u: np.ndarray, delay: float = 0.0, start: Any = None) -> np.ndarray:
        """To inputs that are held between samples, a row each, and are zero before the first."""
        fine = FINE if delay else 1
        late = np.pad(np.repeat(u, fine, axis=1), ((0, 0), (round(delay * fine), 0)))[:, : u.shape[1] * fine]
        a, b, *_ = signal.cont2discrete((self.a, self.b, self.c, 0), 1 / fine)
        steps, vectors = np.linalg.eig(a)
        first = np.linalg.solve(vectors, np.zeros(len(a)) if start is None else start)
        pushes = zip(steps, np.linalg.solve(vectors, b) @ late, first, strict=True)
        waves = [signal.lfilter([0, 1], [1, -z], push, zi=[x])[0][::fine] for z, push, x in pushes]
        return (self.c @ vectors @ np.array(waves)).real

    def shaken(self, count: int, rng: np.random.Generator, settle: int = 2000) -> np.ndarray:
        """Under an unrecorded white force on every mode, which has acted for `settle` samples."""
        forces = linalg.block_diag(*([[0], [abs(p) ** 0.5]] if p.imag else [[abs(p) ** 0.5]] for p in self.poles))
        pushed = Plant(self.poles, self.a, forces, self.c)
        return pushed.respond(rng.standard_normal((len(self.poles), count + settle)))[:, settle:]


@dataclass
class Identification:
    plant: Plant
    runs: list[tuple[np.ndarray, np.ndarray]]
    """The outputs and the inputs of each."""
    dt: float
    visible: list[complex]
    delay: float = 0.0
    answerable: bool = True
    about: dict[str, Any] = field(default_factory=dict)

    def recordings(self) -> list[echolens.Recording]:
        def named(prefix: str, rows: np.ndarray) -> dict[str, np.ndarray]:
            return {f"{prefix}{index}": row for index, row in enumerate(rows)}

        return [echolens.Recording(self.dt * np.arange(y.shape[1]), named("y", y), named("u", u)) for y, u in self.runs]

    def solve(self) -> Any:
        return echolens.identify(self.recordings())

    def judge(self, model: Any) -> Score:
        pairs: list[tuple[str, str, float, Any]] = []
        errors, whole = {}, len(self.visible) == len(self.plant.poles)
        for index, pole in enumerate(self.visible):
            rate, ratio = abs(pole) / self.dt, -pole.real / abs(pole)
            mode = min(model.modes, key=lambda m: abs(2 * np.pi * m.frequency_hz.value - rate), default=None)
            decay = min(model.decays, key=lambda d: abs(np.log(abs(d.rate.value) / rate)), default=None)
            if pole.imag and mode:
                pairs.append(("frequency", f"frequency {index}", rate / (2 * np.pi), mode.frequency_hz))
                pairs.append(("damping", f"damping {index}", ratio, mode.damping_ratio))
            elif not pole.imag and decay:
                pairs.append(("rate", f"rate {index}", rate, decay.rate))
            elif (
                len(lags := [p for p in self.plant.poles if not p.imag]) == 2
                and mode
                and model.order == len(self.plant.a)
            ):
                omega = abs(lags[0] * lags[1]) ** 0.5
                pairs.append(("frequency", "frequency", omega / (2 * np.pi * self.dt), mode.frequency_hz))
                pairs.append(("damping", "damping", -sum(lags).real / (2 * omega), mode.damping_ratio))
            else:
                errors[f"pole {index}"] = np.inf
        for y, row in zip(model.outputs, self.plant.gains, strict=True):
            pairs += [
                ("gain", f"gain {u} {y}", gain, model.gains[y][u]) for u, gain in zip(model.inputs, row, strict=False)
            ]
        if self.delay and whole:
            pairs += [("delay", "delay", self.delay * self.dt * (1 + 1e-12), model.dead_times["u0"])]
        coverage: dict[str, list[float]] = {"order": [float(model.order == len(self.plant.a))]} if whole else {}
        for column, name, truth, estimate in pairs:
            ends = estimate.value, *(end if np.isfinite(end) else None for end in (estimate.low, estimate.high))
            errors[name] = deviations(truth, *ends, 1e-9 * abs(truth))
            coverage.setdefault(column, []).append(covers(truth, *ends))
        # A mode that is not there misleads, however well the true ones are placed.
        for mode in model.modes:
            omega = 2 * np.pi * mode.frequency_hz.value * self.dt
            if mode.damping_ratio.high < 0.25 and all(abs(omega / abs(p) - 1) > 0.2 for p in self.plant.poles):
                errors["false mode"] = np.inf
        return Score(model.verdict, errors, coverage, f"order {model.order}. {' '.join(model.warnings)}")


def draw(kind: str, rng: np.random.Generator) -> Identification:
    count, dt = int(between(rng, 500, 4000)), between(rng, 1e-3, 10)
    noise, outputs, inputs, delay = between(rng, 0.01, 0.2), 1, 1, 0.0
    poles = some_poles(rng, int(rng.integers(1, 5)))
    if kind in ("ambient", "draught", "forced_in_part"):
        poles, outputs = some_modes(rng, int(rng.integers(1, 4 if kind == "ambient" else 3))), int(rng.integers(1, 5))
        count *= 4 if kind == "ambient" else 1
    elif kind in ("closed_loop", "fixed_set_point", "step_test"):
        poles = [complex(-between(rng, 0.02, 0.08) * 5**k) for k in range(int(rng.integers(1, 3)))]
    elif kind == "several_signals":
        inputs, outputs = map(int, rng.integers(1, 4, 2))
    elif kind == "close_poles":
        [pole] = some_modes(rng, 1)
        poles = [pole, pole - 1j * pole.real * between(rng, 1, 6)]
    elif kind == "fast_pole":
        poles = [*some_poles(rng, 2), complex(-between(rng, 0.7, 3))]
    either = "coloured_noise", "drift", "clipping", "close_poles", "gaps_and_spikes"
    if kind in ("ring_down", "draught", "ambient") or (kind in either and rng.random() < 0.5):
        inputs = 0
    if kind in ("dead_time", "step_test") or (kind == "closed_loop" and rng.random() < 0.5):
        delay = round(rng.uniform(0, 3 if kind == "closed_loop" else 20), 1)
    plant = Plant.of(poles, max(inputs, 1), outputs, rng)
    if kind in ("closed_loop", "fixed_set_point", "step_test") and len(poles) == 2:  # two lags in series
        plant.c[0, 1] = -plant.c[0, 0] * plant.b[0, 0] / plant.b[1, 0]
    if not inputs and kind != "ambient":
        count = int(np.clip(6 / min(-p.real for p in poles), 150, count))
    u = np.array([some_input(rng, count, coloured=kind == "noisy_input") for _ in range(inputs)]).reshape(inputs, count)
    start = None if inputs else rng.uniform(0.5, 1.5, len(plant.a)) * rng.choice([-1, 1], len(plant.a))
    if kind == "step_test":
        count = int(delay + between(rng, 4, 10) / -poles[0].real)
        u, noise = 1.0 * (np.arange(count) >= rng.choice([0, 5, 20]))[None], noise / 4
    clean = plant.respond(u if inputs else np.zeros((1, count)), delay, start)
    if kind == "ambient":
        clean = plant.shaken(count, rng)
    size = clean.std(axis=1, keepdims=True)
    white = rng.standard_normal(clean.shape)
    error, about = noise * size * white, {"samples": count, "signals": [inputs, outputs], "noise": round(noise, 3)}
    if kind in ("draught", "forced_in_part"):
        about["forced"] = share = round(between(rng, 0.003, 0.9), 3)
        forced = plant.shaken(count, rng, 2000 * inputs)
        error += forced / forced.std() * clean.std() * (share / (1 - share)) ** 0.5
    elif kind == "coloured_noise":
        error += coloured(rng, count) * size * between(rng, 0.03, 0.5)
    elif kind in ("closed_loop", "fixed_set_point"):
        clean, u, error = closed_loop(plant, count, delay, noise / 4, kind == "closed_loop", rng)
    y = clean + error + size * rng.normal(0, 3, size.shape)
    if kind == "drift":
        y += size * np.linspace(0, between(rng, 0.1, 3), count)
    elif kind == "clipping":
        y = np.clip(y, *np.quantile(y, [between(rng, 0.01, 0.1), 1 - between(rng, 0.01, 0.1)]))
    elif kind == "gaps_and_spikes":
        y += (rng.random(y.shape) < 0.01) * size * 30 * noise * rng.choice([-1, 1], y.shape)
        y[:, (rng.random(count) < 0.05) | (np.abs(np.arange(count) - count / 2) < count / 30)] = np.nan
    logged = (
        u + (kind == "noisy_input") * between(rng, 0.03, 0.3) * u.std() * rng.standard_normal(u.shape) if inputs else u
    )
    runs = [(y, logged)]
    if kind == "several_runs":  # each opens in mid-motion, with an offset of its own
        runs = [(y[:, rows] + size * rng.normal(), u[:, rows]) for rows in np.array_split(np.arange(count), 5)[::2]]
    seen = (y > np.nanmin(y)) & (y < np.nanmax(y)) if kind in ("clipping", "gaps_and_spikes") else np.isfinite(y)
    visible = poles if kind == "ambient" else visible_poles(plant, u, delay, start, error, seen[0])
    about["poles"] = [f"{pole:.3g}" for pole in poles]
    return Identification(plant, runs, dt, visible, delay, kind != "fixed_set_point" and visible == poles, about)


def between(rng: np.random.Generator, low: float, high: float) -> float:
    """Even in the logarithm."""
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def some_modes(rng: np.random.Generator, count: int, most_damping: float = 0.05) -> list[complex]:
    omegas = rng.choice(np.geomspace(0.15, 1.8, 9), count, replace=False) * rng.uniform(0.95, 1.05, count)
    return [complex(omega * np.exp(1j * np.arccos(-between(rng, 0.01, most_damping)))) for omega in omegas]


def some_poles(rng: np.random.Generator, order: int) -> list[complex]:
    pairs = int(rng.integers((order - 1) // 2, order // 2 + 1))
    rates = rng.choice([0.02, 0.08, 0.3], order - 2 * pairs, replace=False) * rng.uniform(0.8, 1.25, order - 2 * pairs)
    return [*some_modes(rng, pairs, 0.4), *(complex(-rate) for rate in rates)]


def some_input(rng: np.random.Generator, count: int, coloured: bool = False) -> np.ndarray:
    """White noise, random steps or filtered noise. Noise on a white input is beyond any method."""
    choice, white = rng.integers(coloured, 3), rng.standard_normal(count)
    if choice == 1:
        return np.repeat(np.sign(white), rng.integers(2, 12, count))[:count]
    return white if choice == 0 else signal.lfilter([1], [1, -rng.uniform(0.7, 0.95)], white)


def coloured(rng: np.random.Generator, count: int) -> np.ndarray:
    """Of unit variance."""
    pole = 1 - between(rng, 0.01, 0.5)
    return signal.lfilter([(1 - pole**2) ** 0.5], [1, -pole], rng.standard_normal(count + 500))[500:]


def closed_loop(
    plant: Plant, count: int, delay: float, noise: float, moving: bool, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The plant's own response, the input from a PI controller, and the load with the sensor's noise."""
    impulse = plant.respond(np.eye(1, count), delay)[0]
    gain, lags = plant.gains.item(), sorted(-1 / pole.real for pole in plant.poles)
    proportional = lags[-1] / (gain * (1 + delay + sum(lags[:-1])) * rng.uniform(3, 8))
    controller = proportional * (np.eye(1, count)[0] + 1 / lags[-1])
    target = np.repeat(rng.choice([-1, 1], count), rng.integers(30, 150, count))[:count] * moving
    load = coloured(rng, count) * between(rng, 0.03, 0.5)
    if rng.random() < 0.5:  # it enters where the input does
        load = 2 * np.convolve(load, impulse / gain)[:count]
    error = load + noise * rng.standard_normal(count)
    loop = np.eye(1, count)[0] + np.convolve(controller, impulse)[:count]
    u = signal.lfilter(controller, loop, target - error)
    return np.convolve(u, impulse)[None, :count], u[None], error[None]


def visible_poles(
    plant: Plant, u: np.ndarray, delay: float, start: Any, error: np.ndarray, seen: np.ndarray
) -> list[complex]:
    """Those whose part of the response no change in the other poles, the delay or the baseline can make up for."""
    count, parts, spares = error.shape[1], [], []
    for pole in plant.poles:
        first = sum(2 if other.imag else 1 for other in plant.poles[: plant.poles.index(pole)])
        own = np.isin(np.arange(len(plant.a)), range(first, first + (2 if pole.imag else 1)))
        alone = Plant(plant.poles, plant.a, plant.b, plant.c * own)
        parts.append(alone.respond(u if len(u) else np.zeros((1, count)), delay, start))
        rows = [
            signal.lfilter([0, 1], [1, -np.exp(pole)], row) for row in np.pad(u, ((0, 0), (int(delay), 0)))[:, :count]
        ]
        rows += [np.exp(pole * np.arange(count))]
        rows += [signal.lfilter([0, 1], [1, -np.exp(pole)], row) for row in rows]
        spares.append([part for row in rows for part in (row.real, row.imag)])
    late = [np.pad(row, (int(delay) + shift, 0))[:count] for row in u for shift in (0, 1, 2)]
    visible = []
    for index, pole in enumerate(plant.poles):
        others = np.array(
            [
                np.ones(count),
                np.arange(count) / count,
                *late,
                *(r for rows in np.delete(np.arange(len(spares)), index) for r in spares[rows]),
            ]
        )
        shown = 0.0
        for part, left in zip(parts[index], error, strict=True):
            past = np.lib.stride_tricks.sliding_window_view(left, 9)
            whitening = np.append(1, -np.linalg.lstsq(past[:, :-1], past[:, -1])[0][::-1])
            target, design, scatter = (signal.lfilter(whitening, 1, rows)[..., seen] for rows in (part, others, left))
            shown += np.sum((target - np.linalg.lstsq(design.T, target)[0] @ design) ** 2) / scatter[9:].var()
        visible += [pole] * bool(shown > VISIBLE)
    return visible
