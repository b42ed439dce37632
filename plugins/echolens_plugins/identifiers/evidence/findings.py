"""What the evidence rule has to tell about its own answer."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice, permutations
from math import pi

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from echolens import Autoregression, Floats, Recording, frequency_unit, nonlinear_share
from echolens_plugins.identifiers.evidence.criterion import FEWEST_CYCLES, SURCHARGE, Constraints, penalty, solve
from echolens_plugins.identifiers.evidence.innovations.form import Form
from echolens_plugins.identifiers.evidence.innovations.moves import foretold
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.selection import echoed
from echolens_plugins.identifiers.evidence.innovations.training import train
from echolens_plugins.identifiers.evidence.output_error.projection import Projection
from echolens_plugins.identifiers.evidence.output_error.screening import Screen
from echolens_plugins.identifiers.evidence.output_error.search import HOPELESS, LONG, RINGING
from echolens_plugins.identifiers.evidence.output_error.wander import NEIGHBOURHOOD, Wander, neighbours
from echolens_plugins.identifiers.evidence.plant import DISTORTION, Plant, is_harmonic, is_tone, rings, set_off
from echolens_plugins.identifiers.evidence.preparation import Finding
from echolens_plugins.identifiers.evidence.samples import FAINT, Mask

HELD_OUT = 0.25  # of each run, at its end
MISLEADING = 0.1  # of a signal's variance
ECHO_LAGS = 200  # of the innovations, which a loop's memory is taken to lie within

NONLINEAR = (
    "Choose a window with smaller motion, use the identifier `nonlinear_rnn`, or give the system's equations to "
    "`reconstruct`."
)
UNFORETOLD: Finding = (
    "poor_fit",
    "The model fits the record, but fitted to its first three quarters it does not foretell the last. The system "
    f"may be nonlinear or changing. {NONLINEAR}",
)


def screened(screen: Screen, fit: Projection, recording: Recording, more: Mask | None = None) -> Iterator[Finding]:
    for output, name in enumerate(recording.measured):
        if count := np.count_nonzero(screen.outliers[output]) + (0 if more is None else np.count_nonzero(more[output])):
            yield "ok", f"Outliers in {name} were left out: {count} of {len(fit.samples)} samples."
        if count := np.count_nonzero(screen.clipped[output]):
            note = f"{name} is clipped, so {count} samples at its limits were left out."
            if _hides_transient(screen, fit, output):
                advice = "Choose a window after it, or record with a wider range."
                yield (
                    "not_identifiable",
                    f"{note} They hide a quick motion at the start, which the model lacks. {advice}",
                )
            elif fit.network.order or fit.network.delays or fit.noise.coloured:
                yield "ok", note
            else:
                yield "not_identifiable", f"{note} The rest show no motion. Record with a wider range."


def drifting(recording: Recording, drifts: Floats) -> Iterator[Finding]:
    if drifts.any():
        rates = ", ".join(f"{name} by {drift:.3g}" for name, drift in zip(recording.measured, drifts, strict=True))
        yield "ok", f"A steady drift was fitted beside the model, per {recording.time_unit or 'time unit'}: {rates}."


def differing(dispersion: float) -> Iterator[Finding]:
    if dispersion > 1:
        yield (
            "ok",
            "The runs differ by more than their noise, so the model is their average, and its intervals are "
            f"{dispersion:.2g} times as wide. Identify each run alone to see how they differ.",
        )


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Of a model in innovations form."""

    plant: Plant
    recording: Recording
    constraints: Constraints
    wanders: Sequence[Wander]
    rivals: Sequence[Plant]

    def findings(self) -> Iterator[Finding]:
        with np.errstate(all="ignore"):  # a simulation of an unstable plant overflows
            misfits = [*self.nonlinear(), *self.unforetold(), *self.periodic(), *self.runaway()][:1]
            yield from misfits or self.uninformative()
            yield from self.limits()
            yield from islice(self.disputed(), 1)
            yield from self.notes()

    @property
    def fit(self) -> PredictionFit:
        return self.plant.fit

    def frequencies(self, poles: Sequence[complex], dt: float | None = None) -> str:
        values = ", ".join(f"{pole.imag / (2 * pi * (dt or self.plant.dt)):.5g}" for pole in poles[:5])
        return f"{values} {frequency_unit(self.recording.time_unit)}"

    def simulation_error(self, form: Form, rows: Mask) -> Floats:
        """The mean square of what the inputs and the first state leave of each output."""
        errors = PredictionFit(self.fit.grid, form.fixing("k")).filtered[1]
        return np.asarray(np.mean(errors**2, axis=1, where=self.fit.grid.samples.used & rows))

    def nonlinear(self) -> Iterator[Finding]:
        """A disturbance large enough to mislead must be random: no function of the past may foretell it."""
        grid, errors, form = self.fit.grid, self.fit.filtered[1], self.fit.form
        fitted = grid.groups[0][1] > 0
        left, y, u = self.simulation_error(form, fitted), grid.samples.outputs.values, grid.samples.inputs.values
        for output, name in enumerate(self.recording.measured):
            if left[output] < MISLEADING:
                continue
            predicted = y[output] - errors[output]
            causes = [predicted, np.roll(y[output], 1) - predicted, np.roll(y[output], 8), *np.roll(u[:2], 1, axis=1)]
            rows = fitted & grid.samples.used[output]
            trials = [causes, *([np.roll(signal, lag) for lag in (2, 3, 5)] for signal in u)]
            if any(nonlinear_share(errors[output, rows], np.array(each)[:, rows]) > DISTORTION for each in trials):
                yield "poor_fit", f"What the model leaves of {name} is not noise, but a nonlinear motion. {NONLINEAR}"

    def unforetold(self) -> Iterator[Finding]:
        """Chow's test that the start of the record calls for other weights, and then whether that matters."""
        grid, form = self.fit.grid, self.fit.form
        late = np.concatenate([clock.t > (1 - HELD_OUT) * clock.t[-1] for clock in grid.samples.clocks])
        early = PredictionFit(replace(grid, emphasis=grid.emphasis * ~late), form)
        if not form.signs or early.charge(form) == np.inf or -foretold(early, form) < form.free.sum() * 2:
            return
        trained = train(early, False)
        if early.deviance - trained.deviance < early.charge(form) / 2:
            return
        errors = (np.mean(fit.filtered[1][:, late] ** 2, axis=1) for fit in (trained, self.fit))
        held, whole = (self.simulation_error(each, late) for each in (trained.form, form))
        unexplained = self.simulation_error(form, ~late) > MISLEADING
        if np.any(np.where(unexplained, next(errors) > 4 * next(errors), ~(held < 2 * whole + MISLEADING))):
            yield UNFORETOLD

    def runaway(self) -> Iterator[Finding]:
        """A system that really runs away leaves plain noise, unless a controller holds it."""
        poles, form = self.plant.realisation[0].eigen[0] * self.plant.dt, self.fit.form
        inexact = self.wanders or (form.fitted.k.any() and not self.constraints.feedback)
        if inexact and self.constraints.stable is None and np.any(poles.real * self.fit.grid.samples.span > 1 / 2):
            yield "poor_fit", f"The best linear model is both unstable and inexact. {NONLINEAR}"

    def periodic(self) -> Iterator[Finding]:
        """A linear system could ring for ever on a fading series of exact harmonics, but a limit cycle does."""
        span = self.fit.grid.samples.span
        steady = {pole.value: share for pole, share, _ in self.plant.poles if abs(pole.value.real) * span < 1 / 2}
        base = max(steady, key=steady.__getitem__, default=0j)
        harmonics = [share for pole, share in steady.items() if is_harmonic(pole, base, span)]
        if len(harmonics) > 1 and min(harmonics) < DISTORTION and max(harmonics) > DISTORTION / 10:
            yield (
                "poor_fit",
                f"The signal repeats at {self.frequencies([base])} without decaying, and its other modes are "
                "harmonics of that. It is a nonlinear or a driven oscillation. Give its equations to "
                "`reconstruct`, or add the input that drives it.",
            )

    def uninformative(self) -> Iterator[Finding]:
        form, u = self.fit.form, self.fit.grid.samples.inputs.values
        if len(u) > 1 and np.linalg.eigvalsh(u @ u.T / u.shape[1])[0] < FAINT:
            yield (
                "not_identifiable",
                "The inputs move together, so their effects cannot be told apart. Keep one, or vary each on its own.",
            )
            return
        withouts = [form.fixing("b", (..., j)).fixing("d", (..., j)) for j in range(len(u))]
        silents = [foretold(self.fit, each) <= self.fit.charge(form) - self.fit.charge(each) for each in withouts]
        for j, (name, without, silent) in enumerate(zip(self.recording.inputs, withouts, silents, strict=True)):
            if self.mirrors_controller(j) or (self.constraints.feedback and (silent or self.only_echoes(without))):
                yield (
                    "not_identifiable",
                    f"The input {name} follows from the outputs by feedback, so the record shows the controller and "
                    "not the plant. Move the set point, or add a test signal to the input and set "
                    "`feedthrough: false`. If there is no feedback, set `feedthrough: true`.",
                )
            elif silent:
                yield (
                    "not_identifiable" if all(silents) else "ok",
                    f"The input {name} has no clear effect. Check that it is the right column, or excite it more.",
                )
            elif self.plant.states.sum() != 2 and _is_sine(u[j]):
                yield (
                    "not_identifiable",
                    f"The input {name} is one steady tone, which shows the system at that frequency alone. "
                    "Use a step, a sweep or a random input.",
                )

    def only_echoes(self, without: Form) -> bool:
        """Whether past innovations make all of an input's effect, so that another disturbance could stand in for it."""
        errors = self.fit.filtered[1][:, :LONG]
        lags = min(ECHO_LAGS, errors.shape[1] // 10) // len(errors) + 1
        effect = (PredictionFit(self.fit.grid, without).filtered[1][:, :LONG] - errors)[:, lags:] / errors.std(axis=1)[
            :, None
        ]
        past = sliding_window_view(errors, lags + 1, axis=1).transpose(1, 0, 2).reshape(effect.shape[1], -1)
        past, effect = past - past.mean(axis=0), effect - effect.mean(axis=1, keepdims=True)
        left = float(np.sum((effect.T - past @ solve(past.T @ past, past.T @ effect.T)) ** 2))
        return left < max(2 * penalty(2, 1, self.fit.grid.count), HOPELESS * np.sum(effect**2))

    def mirrors_controller(self, source: int) -> bool:
        """The inverse of a P, PI or PID controller acts at once, does not ring, and is static or has no gain."""
        system, deviations = self.plant.realisation
        if self.constraints.feedthrough or system.delay[source] or not system.d[:, source].any():
            return False
        u = self.fit.grid.samples.inputs.values[source]
        news = Autoregression.fit(u).innovations
        # Steps are new too seldom, and sweeps and tones by less than the output's noise.
        random = np.mean(news**2 > news.var()) > 1 / 5 and news.var() > min(FAINT, self.fit.covariance.trace())
        if not len(system.a):
            return bool(random and self.fit.grid.coloured_inputs[source])
        gain, direct = np.abs(system.transfer([0], deviations)[0][0, :, source]), np.abs(system.d[:, source])
        integral = len(system.a) <= 2 and np.any(gain < MISLEADING * direct)
        return bool(random and integral and not any(map(rings, system.eigen[0])))

    def limits(self) -> Iterator[Finding]:
        form, grid, order = self.fit.form, self.fit.grid, int(self.plant.states.sum())
        most, poles = self.constraints.max_order, self.plant.realisation[0].eigen[0] * self.plant.dt
        spare = [pole for pole in form.poles if rings(pole.value)]
        if self.constraints.order is None and (
            order > most or (order >= most - 1 and 2 * len(spare) > most and form.fitted.b.any())
        ):
            yield (
                "not_converged",
                f"The record needs more than {most} states. Raise `max_order` if the system really has more.",
            )
        strong = (pole for pole, share, _ in self.plant.poles if share > HOPELESS)
        flips = any(pole.alternating and not pole.shaken and -pole.value.real < RINGING for pole in strong)
        if flips or any(pi - pole.imag < (abs(pole.real) + 2 / grid.samples.span) / 2 for pole in poles if rings(pole)):
            yield (
                "not_identifiable",
                f"A mode lies at half the sampling rate, {self.frequencies([pi * 1j])}, where its frequency and its "
                "order cannot be told. Sample faster.",
            )
        if not form.fitted.b.any() and self.simulation_error(form, grid.groups[0][1] > 0).max() > MISLEADING:
            yield from self.too_short()
        doubted = any(rival.states.any() != bool(order) for rival in self.rivals)
        doubted |= not order and any(set_off(self.fit, states, 1) for states in form.sections)
        if doubted and not form.fitted.b.any() and (order or form.fitted.k.any()):
            yield (
                "not_identifiable",
                "The record is explained about as well by noise that drifts as by any mode. "
                "Record for longer, or excite the system more strongly.",
            )

    def disputed(self) -> Iterator[Finding]:
        """A resonance that only one of two about equally good models has, which no interval can express."""
        span = self.fit.grid.samples.span
        for rival in (rival for rival in self.rivals if rival.fit.score < self.fit.score + SURCHARGE):
            for one, other in permutations((self.plant, rival)):
                for pole, share in one.shares.items():
                    lone = not any(neighbours(pole, peer, span) for peer in other.shares)
                    if lone and abs(pole.real) < pole.imag / 2 and self.constraints.order is None:
                        yield (
                            "not_identifiable" if share > MISLEADING else "ok",
                            f"The record is explained about as well with a mode near {self.frequencies([pole])} as "
                            "without it. Record for longer, excite the system more strongly, or set `order`.",
                        )

    def too_short(self) -> Iterator[Finding]:
        """Random motion shows a mode's damping only over several of its lifetimes, and many of its cycles."""
        (system, deviations), form = self.plant.realisation, self.fit.form
        poles, vectors, inverse = system.eigen
        spreads = np.linalg.norm(np.einsum("kii->ki", inverse @ deviations.a @ vectors).real, axis=0)
        shaken = form.fitted.k[self.plant.states].any()
        cycles = np.abs(poles.imag) * self.fit.grid.samples.span * self.plant.dt / (2 * pi)
        if shaken and np.all((-poles.real < 2 * spreads) | ((cycles > 0) & (cycles < FEWEST_CYCLES))):
            yield (
                "not_identifiable",
                "Much of the motion is random or nonlinear, and the record is too short to show its damping. "
                "Record for longer.",
            )

    def notes(self) -> Iterator[Finding]:
        form, scales = self.fit.form, self.fit.grid.samples.inputs.scale
        counted = self.plant.realisation[0].eigen[0] * self.recording.dt
        for wander in (w for w in self.wanders if np.any(np.abs(counted - w.pole) < NEIGHBOURHOOD * abs(w.pole))):
            first, last = (self.frequencies([pole], self.recording.dt) for pole in wander.ends)
            yield (
                "ok",
                f"Frequency or damping changes over the record: one mode moves from {first} to {last}. That is a "
                "slight nonlinearity, or two modes too close to separate. Its figures are averages, and their "
                "intervals span the change.",
            )
        if self.constraints.feedback and self.constraints.feedthrough is None and not form.rough and echoed(self.fit):
            yield (
                "ok",
                "The inputs seem to answer the outputs, as under a controller, so no effect within one sample was "
                "put down to the plant. If there is no feedback, set `feedthrough: true`.",
            )
        if ringing := [pole for pole in self.plant.distortions if pole.imag]:
            yield (
                "ok",
                f"Faint terms, harmonics and sidebands were left out, the largest near {self.frequencies(ringing)}.",
            )
        if form.fitted.b.any() and (tones := [p.value for p in form.poles if not p.driven and rings(p.value)]):
            yield (
                "ok",
                f"The oscillation near {self.frequencies(tones)} is not clearly driven, so it counts as a disturbance.",
            )
        if not form.fitted.b.any() and (tones := [p.value for p in form.poles if is_tone(p, self.fit)]):
            yield "ok", f"The steady tone at {self.frequencies(tones)} has no damping, so it counts as a disturbance."
        for name, variance, scale, fitted in zip(
            self.recording.inputs, form.weights.input_noise, scales, form.fitted.input_noise, strict=True
        ):
            if fitted:
                yield (
                    "ok",
                    f"The input {name} has noise of about {variance**0.5 * scale:.3g}, which was allowed for.",
                )


def _hides_transient(screen: Screen, fit: Projection, output: int) -> bool:
    """Whether a free response opens clipped, and the model contradicts the samples before the first that it fits."""
    if fit.network.delays or fit.noise.coloured or not screen.clipped[output, 0]:
        return False
    opening = slice(int(fit.samples.used[output].argmax()))
    y, residual = fit.samples.outputs.values[output, opening], fit.residual[output, opening]
    outward = np.where(y >= screen.limits[output][1], residual, -residual)
    missed = np.where(screen.clipped[output, opening], outward, np.abs(residual)) * screen.samples.used[output, opening]
    return bool(np.any(missed > np.sqrt(fit.noise.channels[output].variance * 2 * penalty(1, 1, fit.samples.count))))


def _is_sine(u: Floats) -> bool:
    """A sine wave, and only that, makes u[n − k] + u[n + k] a multiple of u[n] at every k."""
    for lag in (len(u) // 7, len(u) // 3):
        middle, sides = u[lag:-lag], u[: -2 * lag] + u[2 * lag :]
        design = np.column_stack([middle, np.ones_like(middle)])
        if np.mean((sides - design @ np.linalg.lstsq(design, sides)[0]) ** 2) > 5 * FAINT:
            return False
    return bool(u[lag:-lag].var() > 1 / 4)
