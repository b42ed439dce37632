"""The observer of a short Lorenz record: its errors, its alarms, and its stream beside FilterPy's and reservoirpy's."""

from collections.abc import Callable, Iterator
from functools import partial
from time import process_time

import numpy as np
from filterpy.kalman import ExtendedKalmanFilter
from reservoirpy.nodes import Reservoir, Ridge
from scipy.integrate import odeint

import echolens
from benchmarks.harness import Row
from benchmarks.records import rmse
from echolens import Floats, Observer, Recording
from echolens_systems.lorenz import Lorenz

DT, NOISE = 0.01, np.array([0.79, 0.9])  # 20 dB
TRAINING, LATER, CHANGED, UNCHANGED = 1000, 20_000, 500, 2000
FITS, RECORDS = 6, 10
GUESSES = {"sigma": {"guess": 8}, "rho": {"guess": 25}, "beta": {"guess": 2}}
LEVELS = (1e-6, 1e-5, 1e-4, 1e-3, 1e-2)  # of FilterPy's process noise


class Local(Lorenz):
    """No package offers it, so it gets no filter."""


def slopes(state: Floats, _: float = 0, rho: float = 28, beta: float = 8 / 3) -> Floats:
    x, y, z = state.tolist()
    return np.array([10 * (y - x), x * (rho - z) - y, x * y - beta * z])


def record(random: np.random.Generator, samples: int, noisy: bool = True, **changed: float) -> tuple[Recording, Floats]:
    t, start = np.arange(samples) * DT, random.normal([0, 0, 25], 5)
    states = odeint(partial(slopes, **changed), start, [-5, *t], rtol=1e-9, atol=1e-9, mxstep=10**5)[1:]
    x, y = random.normal(states[:, :2], noisy * NOISE).T
    return Recording(t, {"x": x, "y": y}), states[:, 2]


def on_the_processor(work: Callable[[], Floats], repeats: int = 3) -> tuple[float, Floats]:
    seconds = []
    for _ in range(repeats):
        start, value = process_time(), work()
        seconds.append(process_time() - start)
    return min(seconds), value


def rows(seed: int) -> Iterator[Row]:
    random = np.random.default_rng(seed)
    for noisy, system in (True, Lorenz), (False, Lorenz), (True, Local), (False, Local):
        found, start = [], process_time()
        for _ in range(FITS):
            fit = echolens.reconstruct(record(random, TRAINING, noisy)[0], system(parameters=GUESSES))
            assert fit.observer
            found.append(fit.observer)
        seconds, kind = (process_time() - start) / FITS, f"{'at 20 dB' if noisy else 'clean'}, {found[0].method}"
        yield Row(f"Fit and observer, {kind}: `poor_fit`", seconds, accuracy=alarms(found, random, noisy))
        if noisy and system is Lorenz:
            later = [record(random, LATER) for _ in found]
            for method in "filter", "reservoir":
                yield applied([observer.using(method) for observer in found], later)
            yield from streams(found[0], *later[0])


def alarms(observers: list[Observer], random: np.random.Generator, noisy: bool) -> str:
    def count(samples: int, **changed: float) -> str:
        verdicts = [
            each.apply(record(random, samples, noisy, **changed)[0]).verdict
            for each in observers
            for _ in range(RECORDS)
        ]
        return f"{verdicts.count('poor_fit')} of {len(verdicts)}"

    return f"ρ = 30: {count(CHANGED, rho=30)}; β = 2: {count(CHANGED, beta=2)}; unchanged: {count(UNCHANGED)}"


def applied(observers: list[Observer], later: list[tuple[Recording, Floats]]) -> Row:
    start, figures = process_time(), []
    for observer, (recording, z) in zip(observers, later, strict=True):
        estimates, rest = observer.apply(recording), slice(observer.washout, None)
        error = (estimates["z"] - z)[rest]
        figures.append([np.sqrt(np.mean(error**2)), np.mean(np.abs(error) < 1.96 * estimates.sd["z"][rest])])
    (least, fewest), (error, covered), (most, greatest) = np.quantile(figures, [0, 0.5, 1], axis=0)
    accuracy = (
        f"z RMSE {error:.3f} ({least:.3f} to {most:.3f}); band covers {covered:.1%} ({fewest:.1%} to {greatest:.1%})"
    )
    job = f"`apply` by the {observers[0].method}, {LATER:,} later samples"
    return Row(job, (process_time() - start) / len(observers), accuracy=accuracy)


def streams(observer: Observer, recording: Recording, z: Floats) -> Iterator[Row]:
    samples = np.column_stack(list(recording.measured.values()))
    opened = [observer.stream() for _ in range(3)]

    def ours() -> Floats:
        stream = opened.pop()
        return np.array([stream.step({"x": x, "y": y})["z"] for x, y in samples.tolist()])

    def error(estimates: Floats) -> str:
        return f"z RMSE {rmse(estimates[300:], z[300 : len(estimates)]):.3f}"

    level = min(LEVELS, key=lambda q: rmse(extended_filter(samples[:5000], q)[300:], z[300:5000]))
    bias = np.random.default_rng(0).uniform(-1, 1, 600)
    reservoir = Reservoir(
        600, lr=0.1, sr=0.8, input_scaling=0.02, input_connectivity=1.0, rc_connectivity=6 / 600, bias=bias, seed=0
    )
    readout = Ridge(1e-4).fit(reservoir.run(samples), z[:, None], warmup=300)
    peers: dict[str, Callable[[], Floats]] = {
        "FilterPy's extended filter, told the constants and the best process noise": partial(
            extended_filter, samples, level
        ),
        "reservoirpy's `step`, 600 units, taught this record's z": lambda: np.ravel(
            [readout.step(reservoir.step(sample)) for sample in samples]
        ),
    }
    seconds, estimates = on_the_processor(ours)
    for name, peer in peers.items():
        peer_seconds, theirs = on_the_processor(peer)
        yield Row(
            f"`stream` by the filter, {LATER:,} rows",
            seconds,
            None,
            error(estimates),
            name,
            peer_seconds,
            error(theirs),
        )


class LorenzFilter(ExtendedKalmanFilter):
    def predict_x(self, u: float = 0) -> None:
        x, y, z = self.x.tolist()
        step = DT * np.array([[-10, 10, 0], [28 - z, -1, -x], [y, x, -8 / 3]])
        self.F = self._I + step + step @ step / 2
        first = slopes(self.x)
        second = slopes(self.x + DT / 2 * first)
        third = slopes(self.x + DT / 2 * second)
        self.x = self.x + DT / 6 * (first + 2 * second + 2 * third + slopes(self.x + DT * third))


def extended_filter(samples: Floats, process_noise: float) -> Floats:
    kalman, sensing, found = LorenzFilter(3, 2), np.eye(2, 3), []
    kalman.x, kalman.P = np.array([*samples[0], 25]), np.diag([1.0, 1, 80])
    kalman.Q, kalman.R = process_noise * np.eye(3), np.diag(NOISE**2)
    for sample in samples:
        kalman.predict()
        kalman.update(sample, lambda _: sensing, lambda state: state[:2])
        found.append(kalman.x[2])
    return np.array(found)
