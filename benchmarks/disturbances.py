"""Identification under unrecorded forces and under feedback, with the order unknown, beside peers that are told it."""

import resource
from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

import echolens
from benchmarks.harness import Row, in_new_process, timed
from benchmarks.peers import linear
from benchmarks.scoreboard.identify import Plant, between, coloured, some_modes

DRAWS = 40
FREQUENCIES = np.geomspace(0.005, 0.5, 30)  # radians a sample, around the loop's bandwidth


def rows(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    yield from _ambient(rng, modes=3, outputs=4, samples=20_000)
    yield from _closed_loop(rng, samples=2000)
    yield in_new_process(_million, seed)


def _shaken(rng: np.random.Generator, modes: int, outputs: int, samples: int) -> tuple[Plant, echolens.Recording]:
    plant = Plant.of(some_modes(rng, modes), 1, outputs, rng)
    y = plant.shaken(samples, rng)
    y += 0.1 * y.std(axis=1, keepdims=True) * rng.standard_normal(y.shape)
    return plant, echolens.Recording(np.arange(samples), {f"y{index}": row for index, row in enumerate(y)})


def _pole_error(found: np.ndarray, plant: Plant) -> float:
    """The mean square over the modes, each relative to its own size."""
    return float(np.mean([(np.abs(found - pole).min() / abs(pole)) ** 2 for pole in plant.poles]))


def _ambient(rng: np.random.Generator, modes: int, outputs: int, samples: int, draws: int = DRAWS) -> Iterator[Row]:
    plants, recordings = zip(*(_shaken(rng, modes, outputs, samples) for _ in range(draws)), strict=True)
    ours = [timed(partial(echolens.identify, recording), 0) for recording in recordings]

    def error(answers: list[np.ndarray]) -> str:
        return f"pole error {np.sqrt(np.mean(list(map(_pole_error, answers, plants)))):.3g}"

    right = f"order right in {sum(timing.value.order == 2 * modes for timing in ours)} of {draws}"
    for intervals in (True, False):
        signals = (np.array([*recording.measured.values()]) for recording in recordings)
        theirs = [timed(partial(linear.ambient_poles, y, 2 * modes, intervals), 0) for y in signals]
        yield Row(
            f"{modes} modes in ambient motion, {outputs} outputs, {samples:,} samples",
            median(timing.warm for timing in ours),
            ours[0].cold,
            f"{error([timing.value.poles for timing in ours])}; {right}",
            f"pyOMA2 covariance SSI on {linear.BLOCK_ROWS} block rows, told the order, "
            + ("with intervals, as ours has" if intervals else "without intervals"),
            median(timing.warm for timing in theirs),
            error([timing.value for timing in theirs]),
        )


def _loop(rng: np.random.Generator, samples: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A lag under PI control with a moving set point and a coloured load: y, u and the true frequency response."""
    pole, gain = np.exp(-between(rng, 0.02, 0.1)), between(rng, 0.5, 2)
    target = np.repeat(rng.choice([-1, 1], samples), rng.integers(30, 150, samples))[:samples]
    load = 0.3 * coloured(rng, samples) + 0.03 * rng.standard_normal(samples)
    y, u, state, integral = np.zeros(samples), np.zeros(samples), 0.0, 0.0
    for n in range(samples):
        y[n] = state + load[n]
        integral += (1 - pole) * (target[n] - y[n])
        u[n] = (target[n] - y[n] + integral) / (5 * gain * (1 - pole))
        state = pole * state + gain * (1 - pole) * u[n]
    return y, u, gain * (1 - pole) / (np.exp(1j * FREQUENCIES) - pole)


def _closed_loop(rng: np.random.Generator, samples: int) -> Iterator[Row]:
    records, z = [_loop(rng, samples) for _ in range(DRAWS)], np.exp(1j * FREQUENCIES)

    def error(responses: list[np.ndarray]) -> float:
        squares = [np.mean(np.abs(g / record[2] - 1) ** 2) for g, record in zip(responses, records, strict=True)]
        return float(np.sqrt(np.mean(squares)))

    def identify(y: np.ndarray, u: np.ndarray) -> echolens.LinearModel:
        return echolens.identify(echolens.Recording(np.arange(samples), {"y": y}, {"u": u}))

    ours = [timed(partial(identify, y, u), 0) for y, u, _ in records]
    own = error([timing.value.to_control()(z)[0, 0] for timing in ours])
    for method in linear.METHODS:
        theirs = [timed(partial(linear.loop_response, y, u, method, 1, 1, z), 0) for y, u, _ in records]
        yield Row(
            f"A lag in closed loop, {samples:,} samples",
            median(timing.warm for timing in ours),
            ours[0].cold,
            f"response error {own:.3g}; order right in {sum(t.value.order == 1 for t in ours)} of {DRAWS}",
            f"SIPPY {method}, told the orders and the delay",
            median(timing.warm for timing in theirs),
            f"response error {error([timing.value for timing in theirs]):.3g}",
        )


def _million(seed: int) -> Row:
    plant, recording = _shaken(np.random.default_rng(seed), 4, 8, 1_000_000)
    timing = timed(partial(echolens.identify, recording), 0)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    accuracy = f"order {timing.value.order}, pole error {_pole_error(timing.value.poles, plant) ** 0.5:.3g}"
    return Row(
        "4 modes in ambient motion, 8 outputs, 1,000,000 samples", timing.warm, None, f"{accuracy}; {peak:.2f} GB"
    )
