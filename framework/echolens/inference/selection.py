"""Choosing the noise model. Beyond white noise on the sensors, each level must earn its place by the evidence."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.arrays import Floats
from echolens.inference import screening
from echolens.inference.continuation import LEAP, LEVELLED, screened
from echolens.inference.inputs import calibrated, driven, shown
from echolens.inference.integration import accurate
from echolens.inference.likelihood import Solution
from echolens.inference.misfit import Spectrum
from echolens.inference.model import Model, Point
from echolens.inference.noise import LEAST_NOISE, Level, Noise
from echolens.inference.optimisation import EARNED, MOST_STEPS, Fit, calibrate, integration_tolerance, maximise, settle
from echolens.inference.recursion import FEW_STATES
from echolens.inference.schemes import hold_price, holds
from echolens.inference.unknowns import Diverged

ROUNDS = 3
EXCERPT = 2000  # nodes
DENIED = 20.0  # in deviance: what the samples must have against noise that an input plainly shows
ROUGHLY = 0.5  # in deviance: how near its optimum a candidate need be to be compared
SUSPECT = 2.5  # deviations, from which a pattern in the innovations is worth a fit


def opened(model: Model, noise: Noise, point: Point) -> Solution:
    """The solution in which any slack of `noise` has become process noise, and θ has moved to suit it."""
    start = replace(noise, resolution=max(noise.resolution, noise.slack))
    start = replace(start, slack=start.least_slack).as_stated(model)
    model = calibrated(model, start) if start.inputs.any() else model
    levels = [] if noise.tight else _undisturbed(model, start)
    solution = Solution(model.linearise(point), _disturbed(model, start, levels, noise.slack))
    with suppress(Diverged):
        if solution.noise.stochastic:
            noise = calibrate(solution.held(), EARNED).noise if len(model.grid) < 2 * EXCERPT else solution.noise
            solution = maximise(settle(model, noise, point), tolerance=ROUGHLY / 2, steps=20).solution
        elif not noise.tight:  # the user allows no process noise, so the sensors must take all of the misfit
            solution = calibrate(approach(calibrate(solution.held(), EARNED)).solution)
    return solution


def explain(solution: Solution, trusted: bool = False) -> Fit:
    """The noise model, holds and θ with the greatest evidence, from a solution near them.

    Where its noise model is `trusted`, and nothing speaks against it, it is chosen only once.
    """
    fit, first = None, solution.noise
    for rounds in range(ROUNDS):
        chosen = choose(solution)
        few = fit and np.sum(solution.noise.outliers != fit.noise.outliers) <= len(solution.used) // EXCERPT
        if (
            fit
            and few
            and _same(chosen.noise, solution.noise)
            and _near(chosen.noise, fit.noise)
            and not (solution.noise.growth.any() and rounds < 2)
        ):
            break
        try:
            found = _best_held(approach(chosen), first=fit is None and first.stochastic)
        except Diverged:
            if fit is None:
                raise
            break
        if (
            fit
            and np.array_equal(found.noise.outliers, fit.noise.outliers)
            and priced(found.solution) > priced(fit.solution) + EARNED / 2
        ):
            break  # the linearisation promised too much
        fit, solution = found, _refreshed(found.solution)
        if solution is fit.solution and trusted and _same(fit.noise, first):
            break
    assert fit
    return fit


def _best_held(fit: Fit, first: bool) -> Fit:
    """With each input held in the way that the data prefer. On a long record the search has settled that."""
    for index in range(len(fit.model.system.inputs) if first and len(fit.model.grid) < 2 * EXCERPT else 0):
        trials = [fit]
        for scheme in holds(fit.model, index):
            with suppress(Diverged):
                solution = settle(replace(fit.model, scheme=scheme), fit.noise, fit.point)
                trials.append(maximise(solution, tolerance=ROUGHLY, steps=2))
        best = min(trials, key=lambda trial: trial.objective + hold_price(trial.model, index))
        fit = fit if best is fit else maximise(best.solution)
    return fit


def approach(solution: Solution, steps: int = MOST_STEPS) -> Fit:
    """The maximum under the noise of `solution`. If that is too far from where it is linearised, slack leads there."""
    model, noise, point = solution.model, solution.noise, solution.point
    model, slack = accurate(model, point, integration_tolerance(model, noise), noise.scales.states), noise.resolution
    with suppress(Diverged):
        return maximise(settle(model, noise, point), steps=steps)
    while (slack := slack / LEAP**0.5) > noise.slack:
        point = maximise(
            settle(model, replace(noise, slack=slack), point), tolerance=ROUGHLY, steps=min(steps, 10)
        ).point
    return maximise(settle(model, noise, point), steps=steps)


def choose(solution: Solution) -> Solution:
    """The noise model with the greatest evidence on this one linearisation.

    A trajectory that follows process noise would lend the data to θ's slopes, so there θ stays.
    """
    if solution.noise.stochastic:
        solution = solution.held()
    loose = solution.noise.stochastic or not Spectrum.of(solution, rescaled=True).white
    if loose and (excerpt := _excerpt(solution)) is not solution:
        noise = choose(excerpt.held()).noise
        if noise.stochastic or noise.colour.any():  # else what disturbs the equations shows only in the whole
            noise = replace(solution.noise, **noise.levels, free=noise.free, power=_power(solution))
            chosen = calibrate(driven(solution, noise), ROUGHLY)
            return min(chosen, solution, key=priced) if solution.noise.stochastic else chosen
    best = _rough_inputs(_pruned(calibrate(solution, ROUGHLY)))
    for widened in _growth, _colour, _filtered, _process:
        for candidate in widened(best):
            with suppress(Diverged):
                trial = calibrate(replace(best, noise=candidate), ROUGHLY)
                if trial.deviance < best.deviance + EARNED / 2:
                    best = min(best, _pruned(trial), key=priced)
    return calibrate(best)


def _excerpt(solution: Solution) -> Solution:
    """Four stretches from across a long record, which are enough to tell one kind of noise from another."""
    model, noise, count = solution.model, solution.noise, len(solution.model.grid)
    if count < 2 * EXCERPT:
        return solution
    kept = np.arange(count) % (count // 4 + 1) < EXCERPT // 4
    linear = replace(model, grid=model.grid.cut(kept)).linearise(
        solution.point._replace(states=solution.point.states[kept])
    )
    power = noise.power[kept] if isinstance(noise.power, np.ndarray) else noise.power
    return Solution(linear, replace(noise, outliers=noise.outliers[kept], power=power))


def rigid(fit: Fit) -> Fit | None:
    """The fit without the process noise and slow noise that it was given, if there is one.

    Slow noise on the sensors, which can pass for process noise, takes its place where that does better than `fit`.
    """
    solution = fit.solution
    with suppress(Diverged):
        if fit.noise.entries("process") or fit.noise.entries("colour"):
            # Where the sensors are far better than any prediction, an excerpt shows whether this can pay.
            steady = np.median(solution.kalman.precision**-2 / solution.errors.variances) < 2
            excerpt = solution if steady else _excerpt(solution)
            if excerpt is solution:
                return _rigid(solution)
            if priced(trial := _rigid(excerpt, held=True).solution) < priced(excerpt):
                noise = replace(fit.noise, **trial.noise.levels, free=trial.noise.free)
                return maximise(calibrate(approach(replace(solution, noise=noise)).solution))
    return None


def _rigid(loose: Solution, held: bool = False) -> Fit:
    levels = [level for level in loose.noise.free if level.source in ("process", "colour", "persistence")]
    solution = calibrate(replace(loose, noise=loose.noise.removing(*levels)).held(), EARNED)
    solution = calibrate(approach(solution, steps=0).solution, EARNED)
    solution = calibrate(maximise(solution, tolerance=ROUGHLY, steps=0 if held else 5).solution, ROUGHLY)
    for noise in _colour(solution) if loose.noise.entries("process") else ():
        coloured = calibrate(replace(solution, noise=noise), ROUGHLY)
        smooth = (calibrate(replace(coloured, noise=other), ROUGHLY) for other in _filtered(coloured))
        if priced(coloured := min([coloured, *smooth], key=priced)) < priced(loose):
            solution = coloured
    if held or priced(solution) > priced(loose) + 10 * EARNED:
        return maximise(solution, steps=0)
    for noise in _growth(solution):
        solution = min(solution, calibrate(replace(solution, noise=noise), ROUGHLY), key=priced)
    return maximise(solution)


def disturbed(fit: Fit) -> Fit | None:
    """The fit with the process noise that comes nearest to earning its place, if any gains at all."""
    if (levels := _undisturbed(fit.model, fit.noise)) and fit.noise.resolution > 3 * LEAST_NOISE:
        with suppress(Diverged):
            if (other := _best_disturbed(fit.solution, levels)).deviance < fit.solution.deviance:
                return approach(_pruned(calibrate(other, ROUGHLY), keep=1))
    return None


def priced(solution: Solution) -> float:
    """The deviance, with the price of each level."""
    return solution.deviance + sum(_price(solution, level) for level in solution.noise.free)


def _price(solution: Solution, level: Level) -> float:
    """An equation such as x' = v is a definition, and seldom wrong."""
    if level.source == "white":
        return 0.0
    noise = solution.noise
    if level.source == "colour" and noise.level(level) > noise.scales.sensors[level.entries[0]] ** 2 / 2:
        return float(solution.model.freedom)  # it would call the signal noise
    price = EARNED * (1 + 10 / max(solution.model.freedom - len(solution.noise.white), 1))  # few samples fit anything
    if level.source != "process" and noise.entries("process"):
        price = max(price, LEVELLED * solution.model.freedom / 2)  # a refinement must also matter
    return price * (2 if level.source == "process" and solution.model.kinematic[list(level.entries)].all() else 1)


def _pruned(solution: Solution, keep: int = 0) -> Solution:
    """Without the levels that do not earn their price, the least missed first."""
    while not keep or sum(level.source == "process" for level in solution.noise.free) > keep:
        noise, trials = solution.noise, []
        for level in noise.free:
            if level.source not in ("white", "persistence", "smoothness"):
                partner = [Level("persistence", level.entries)] * (level.source == "colour")
                with suppress(Diverged):
                    trials.append((priced(trial := replace(solution, noise=noise.removing(level, *partner))), trial))
        # Another level may stand in for the one removed, so the likeliest to go are fitted again.
        for cost, trial in sorted(trials, key=lambda pair: pair[0])[:3]:
            with suppress(Diverged):
                if cost < priced(solution) or priced(
                    trial := calibrate(trial, ROUGHLY, cost - priced(solution))
                ) < priced(solution):
                    solution = trial
                    break
        else:
            break
    return solution


def _undisturbed(model: Model, noise: Noise) -> list[Level]:
    """The levels of process noise that the model may have and lacks."""
    states = np.flatnonzero(np.isnan(model.system.process_noise) & (noise.process == 0)).tolist()
    if states and (len(noise.process) > FEW_STATES or model.freedom < screening.FEWEST_SAMPLES):
        # Too many states to tell apart, or too few samples: one level serves them all.
        return [Level("process", tuple([state for state in states if not model.kinematic[state]] or states))]
    return [Level("process", (state,)) for state in states]


def _disturbed(model: Model, noise: Noise, levels: list[Level], kick: float) -> Noise:
    """With these levels at this size over a usual link."""
    variances = (kick * noise.scales.states) ** 2 / model.grid.usual_dt
    for level in levels:
        noise = noise.adding(level, variances[list(level.entries)])
    return noise


def _process(solution: Solution) -> Iterator[Noise]:
    """All at once at first, and later each alone, since one that is too large would hide the rest."""
    noise, levels = solution.noise, _undisturbed(solution.model, solution.noise)
    if levels and (noise.colour.any() or not Spectrum.of(solution).white):
        for some in [[level] for level in levels] if noise.entries("process") else [levels]:
            yield _best_disturbed(solution, some).noise


def _best_disturbed(solution: Solution, levels: list[Level]) -> Solution:
    """With the most process noise that does about as well as any. Too little has no slope for a search to follow."""
    model, noise = solution.model, solution.noise
    kicks = noise.resolution * np.geomspace(100, 1 / len(model.grid), 6)
    trials = [replace(solution, noise=_disturbed(model, noise, levels, kick)) for kick in kicks]
    least = min(trial.deviance for trial in trials)
    return next(trial for trial in trials if trial.deviance < least + ROUGHLY)


def _colour(solution: Solution) -> Iterator[Noise]:
    """For the sensors whose neighbouring residuals are alike. Process noise can pass for that, so it is tried too."""
    noise, grid = solution.noise, solution.model.grid
    innovations, filtered, candidate = solution.innovations(solution.best_step), noise.filtered.copy(), noise
    for sensor in _plain_sensors(solution):
        signal, times = innovations[solution.used[:, sensor], sensor], grid.t[solution.used[:, sensor]]
        alike = signal[1:] @ signal[:-1] / (signal @ signal)
        if not noise.colour[sensor] and (noise.stochastic or alike * np.sqrt(len(signal)) > _suspect(noise)):
            spacing = float(np.mean(np.diff(times), where=np.diff(times) > 0))
            persistence, filtered[sensor] = -spacing / np.log(np.clip(alike, 0.7, 0.99)), False
            candidate = candidate.adding(Level("colour", (sensor,)), noise.white[sensor] * (0.5 + noise.stochastic))
            candidate = candidate.adding(Level("persistence", (sensor,)), persistence)
            candidate = candidate.scaled((Level("white", (sensor,)),), np.array([0.5]))
    if candidate is not noise:
        yield replace(candidate, filtered=filtered)


def _filtered(solution: Solution) -> Iterator[Noise]:
    """For the sensors whose slow noise, of the first order, leaves no room for any white noise."""
    noise = solution.noise
    if (smooth := (noise.white < noise.colour / screening.FEWEST_SAMPLES) & (noise.filtered == 0)).any():
        persistence = np.where(smooth, np.sqrt(noise.persistence * solution.model.grid.usual_dt), noise.persistence)
        yield replace(noise, filtered=noise.filtered + smooth, persistence=persistence)


def _growth(solution: Solution) -> Iterator[Noise]:
    """For the sensors whose innovations are larger where the signal is."""
    noise, power, candidate = solution.noise, _power(solution), solution.noise
    sizes = np.abs(solution.innovations(solution.best_step))
    for sensor in _plain_sensors(solution, screening.FEWEST_SAMPLES // 4):
        used = solution.used[:, sensor]
        together = np.corrcoef(np.array([sizes, power])[:, used, sensor].argsort().argsort()).min()
        varies = power[used, sensor].max() > 4 * power[used, sensor].min()
        if varies and not noise.growth[sensor] and together * np.sqrt(used.sum()) > _suspect(noise):
            candidate = candidate.adding(Level("growth", (sensor,)), noise.white[sensor] / 2)
    if candidate is not noise:
        yield replace(candidate, power=power)


def _rough_inputs(solution: Solution) -> Solution:
    """With the noise of each input that shows some, unless the samples deny it."""
    for index, name in enumerate(solution.model.system.inputs):
        noise, floor = solution.noise, shown(solution.model, name)
        with suppress(Diverged):
            if noise.inputs[index]:
                solution = _smoothed(solution, index)
            elif floor:
                noisy = replace(noise, inputs=np.where(np.arange(len(noise.inputs)) == index, floor**2, noise.inputs))
                trial = _pruned(_smoothed(calibrate(driven(solution, noisy), ROUGHLY), index))
                solution = trial if priced(trial) < priced(solution) + DENIED else solution
    return solution


def _smoothed(solution: Solution, index: int) -> Solution:
    """Precise sensors see that a smoothed input errs only slowly."""
    if index in solution.noise.entries("smoothness"):
        return solution
    noise = solution.noise.adding(Level("smoothness", (index,)), solution.model.grid.usual_dt)
    trial = calibrate(replace(solution, noise=noise), ROUGHLY, DENIED)
    return trial if trial.deviance < solution.deviance - DENIED else solution


def _suspect(noise: Noise) -> float:
    """Among many sensors, chance alone takes one further."""
    return float(np.sqrt(SUSPECT**2 + 2 * np.log(max(len(noise.white) / FEW_STATES * 2, 1))))


def _plain_sensors(solution: Solution, fewest: int = screening.FEWEST_SAMPLES) -> list[int]:
    """Those whose noise is Gaussian, of a level to be estimated and above rounding, and has samples to show more."""
    noise, logs = solution.noise, solution.model.grid.follows("lognormal")
    above = noise.white > (3 * LEAST_NOISE * noise.scales.sensors) ** 2
    return [k for k in noise.entries("white") if above[k] and not logs[k] and solution.used[:, k].sum() >= fewest]


def _power(solution: Solution) -> Floats:
    """A fit that is free to follow the noise would give its size away, so there the predictions are taken."""
    errors, noise = solution.residuals, solution.noise
    if noise.stochastic or noise.colour.any():
        errors = np.where(solution.used, solution.innovations(solution.best_step) / solution.kalman.precision, errors)
    squares = np.nan_to_num(solution.linear.readings + np.nan_to_num(solution.errors.residuals - errors)) ** 2
    return np.asarray(squares / np.maximum(squares.mean(axis=0), np.finfo(float).tiny))


def _refreshed(solution: Solution) -> Solution:
    """With the outliers, and the signal that noise grows with, that this trajectory shows."""
    noise = screened(solution, solution.noise)
    if noise.growth.any():
        noise = replace(noise, power=_power(solution))
    elif _same(noise, solution.noise):
        return solution
    return replace(solution, noise=noise)


def _same(one: Noise, other: Noise) -> bool:
    return (
        set(one.free) == set(other.free)
        and np.array_equal(one.inputs, other.inputs)
        and np.array_equal(one.outliers, other.outliers)
    )


def _near(one: Noise, other: Noise) -> bool:
    return all(abs(one.level(level) / other.level(level) - 1) < 0.02 for level in one.free) or one.stochastic
