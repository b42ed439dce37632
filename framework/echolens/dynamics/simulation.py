"""Made-up recordings whose truth is known."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from echolens import limits
from echolens.arrays import Floats
from echolens.dynamics.adaptive import Path, Solver, solve_adaptively
from echolens.dynamics.flow import Drive, Flow, Readings, Scheme
from echolens.errors import InputError, unknown
from echolens.formulas.expressions import Expression
from echolens.formulas.vocabulary import Vocabulary
from echolens.interfaces.system import OdeSystem, PhysicsResidual
from echolens.options import Options
from echolens.recording import Recording

RADAU_SUBSTEPS = 8
MOST_COUNTED = 1e18  # NumPy draws no larger count
ROUNDING = 1e-6  # of a signal's largest value: an integrator may overshoot a bound by this much


class SimulationOptions(Options):
    samples: int = Field(2000, ge=2, le=limits.SAMPLES)
    """How many samples to keep."""
    dt: float = Field(0.01, gt=0)
    """The time between samples."""
    integrator: Literal["auto", "euler", "rk4", "tsit5", "kvaerno5", "radau"] = "auto"
    """`euler` and `rk4` take one step a sample. `auto` is diffrax's adaptive `tsit5`, then `kvaerno5` if the
    system proves stiff, or `radau` for a system given as a residual."""
    snr_db: float | None = Field(None, ge=-100)
    """The noise's standard deviation is the signal's times 10^(−snr_db/20). `null` is clean."""
    noise: float | dict[str, float] | None = None
    """The noise's standard deviation, for all signals or by name. It overrides `snr_db`."""
    distribution: dict[str, Literal["lognormal", "poisson"]] = {}
    """For noise that is not Gaussian. Under `lognormal`, `noise` and `snr_db` are relative to each sample."""
    initial: dict[str, float] = {}
    """The true start, where it differs from the system's."""
    parameters: dict[str, float] = {}
    """The true values. Left out, a known parameter keeps its value and an estimated one takes its default."""
    discard: int = Field(0, ge=0, le=limits.SAMPLES)
    """Samples to drop from the start. Time is zero at the first that is kept, unless there is a `start_time`."""
    inputs: dict[str, str | float] = {}
    """Each input as a formula in `t`."""
    conditions: dict[str, float] = {}
    """The value of each of the system's conditions."""

    @model_validator(mode="after")
    def _noise_not_negative(self) -> Self:
        levels = self.noise.values() if isinstance(self.noise, dict) else [self.noise or 0]
        if any(level < 0 for level in levels):
            raise InputError("A standard deviation cannot be negative.", ("noise",))
        return self

    def check(self, system: PhysicsResidual, measured: Sequence[str]) -> None:
        """Raise an `InputError` unless these options can simulate `system`."""
        system.check_signals(measured, list(self.inputs))
        named: list[tuple[str, str, Collection[str], Collection[str]]] = [
            ("initial", "state", self.initial, system.states),
            ("parameters", "parameter", self.parameters, system.defaults),
            ("conditions", "condition", self.conditions, system.options.conditions),
            ("noise", "measured signal", self.noise if isinstance(self.noise, dict) else {}, measured),
            ("distribution", "measured signal", self.distribution, measured),
        ]
        for key, what, given, valid in named:
            for name in given:
                if name not in valid:
                    raise InputError(unknown(what, name, valid), (key, name))
        system.check_conditions(self.conditions)
        system.check_integrator(self.integrator)
        system.check_equations()
        if (self.samples + self.discard) * len(system.states) * 8 > limits.FILE_BYTES:
            raise InputError("The simulation would not fit in 2 GB. Ask for fewer samples.", ("samples",))


@dataclass(frozen=True, eq=False)
class Simulation:
    recording: Recording
    truth: dict[str, Floats]
    """Every state and sensor, without noise."""


def simulate(
    system: PhysicsResidual, *, measured: Sequence[str] | None = None, seed: int = 0, **settings: Any
) -> Simulation:
    """Solve `system` and add noise to the `measured` states or sensors (by default, all the states)."""
    options, measured = SimulationOptions.parse(settings), list(measured or system.states)
    options.check(system, measured)
    t = np.arange(-options.discard, options.samples, dtype=np.float64) * options.dt
    if system.options.start_time is not None:
        t = system.options.start_time + np.arange(len(t)) * options.dt
    words = Vocabulary()
    formulas = {name: words.formula(text, ("inputs", name)) for name, text in options.inputs.items()}
    inputs = {name: words.value(formula.tree, {"t": t}) + np.zeros(len(t)) for name, formula in formulas.items()}
    drive = Drive(t, inputs, options.conditions)
    named = system.values | {name: system.defaults[name] for name in system.unknowns} | options.parameters
    values = np.array(list(named.values()), float)
    start = _start(system, options, values)

    states, exhausted = _solve(system, options.integrator, drive, formulas, np.array(list(start.values())), values)
    if not (finite := np.isfinite(states).all(axis=1)).all():
        row = max(int(finite.argmin()), 1)
        failed = Flow(system, Scheme("rk4"), [drive], np.zeros(1, np.intp), t[row - 1 : row], t[row : row + 1])
        if crowded := failed.crowded(values):
            raise InputError(crowded)
        where = f"t = {t[finite.argmin()]:g}, from {start} with {named}"
        raise InputError(
            f"The solver needs too many steps to reach {where}. The equations change far faster than dt, or switch "
            "back and forth: smooth the term, as in tanh(v / 0.001) for sign(v), or use a smaller dt or `rk4`."
            if exhausted
            else f"The simulation gives NaN or overflows at {where}. Check the equations and `initial`"
            + ("." if options.integrator == "auto" else ", or use a smaller dt or `integrator: auto`.")
        )
    states = _within_bounds(system, t, states)
    kept = slice(options.discard, None)
    t, inputs, states = t[kept], {name: signal[kept] for name, signal in inputs.items()}, states[kept]
    sensors = Readings(system, Scheme("rk4"), [drive], tuple(system.sensors), np.zeros(len(t), np.intp), t)
    truth = dict(zip([*system.states, *system.sensors], [*states.T, *sensors.read(states, values).T], strict=True))
    random = np.random.default_rng(seed)
    draws = zip(measured, random.standard_normal((len(t), len(measured))).T, strict=True)
    noisy = {name: _noisy(options, name, truth[name], draw, random) for name, draw in draws}
    return Simulation(Recording(t, noisy, inputs, options.distribution, conditions=options.conditions), truth)


def _start(system: PhysicsResidual, options: SimulationOptions, values: Floats) -> dict[str, float]:
    states = zip(system.states, system.initial_states(values, options.conditions).tolist(), strict=True)
    known = {name: value for name, value in states if name in system.options.initial}
    return dict.fromkeys(system.states, 0.0) | {**system.start, **known, **system.initial_guesses, **options.initial}


def _within_bounds(system: PhysicsResidual, t: Floats, states: Floats) -> Floats:
    """Bounds say where the equations keep a state, and exert no force of their own."""
    inside: Floats = states.clip(*system.state_bounds)
    for row, column in np.argwhere(np.abs(states - inside) > ROUNDING * np.abs(states).max(axis=0))[:1]:
        raise InputError(
            f"The equations take {system.states[column]} to {states[row, column]:.3g} at t = {t[row]:g}, outside its "
            "`bounds`. Let the rate vanish at the bound, as in -k * x / (x + 0.001), or change the bounds or the start."
        )
    return inside


def _noisy(
    options: SimulationOptions, name: str, signal: Floats, normal: Floats, random: np.random.Generator
) -> Floats:
    kind = options.distribution.get(name)
    if (kind == "lognormal" and signal.min() <= 0) or (kind == "poisson" and signal.min() < -ROUNDING * signal.max()):
        raise InputError(
            f"{name} falls to {signal.min():.3g}, where {kind} noise has no meaning. "
            "Leave a zero at the start out with `discard: 1`, or use Gaussian noise.",
            ("distribution", name),
        )
    if kind == "poisson":
        return np.where(signal < MOST_COUNTED, random.poisson(signal.clip(0, MOST_COUNTED)), signal)
    level = options.noise.get(name) if isinstance(options.noise, dict) else options.noise
    if level is None:
        level = 0.0 if options.snr_db is None else float((1 if kind else signal.std()) * 10 ** (-options.snr_db / 20))
    return signal * np.exp(level * normal) if kind else signal + level * normal


def _solve(
    system: PhysicsResidual,
    integrator: str,
    drive: Drive,
    formulas: Mapping[str, Expression],
    start: Floats,
    values: Floats,
) -> Path:
    fixed = {"euler": Scheme("euler"), "rk4": Scheme("rk4"), "radau": Scheme("radau", RADAU_SUBSTEPS)}
    if integrator in fixed or not isinstance(system, OdeSystem):
        t, scheme = drive.t, fixed.get(integrator, fixed["radau"])
        flow = Flow(system, scheme, [drive], np.zeros(len(t) - 1, np.intp), t[:-1], t[1:])
        return Path(np.vstack([start, flow.simulate(start[None, None], values)[0]]))
    solvers: tuple[Solver, ...] = ("tsit5", "kvaerno5")
    for solver in solvers:
        if integrator in ("auto", solver):
            path = solve_adaptively(system, solver, drive, formulas, start, values)
            if np.isfinite(path.states).all():
                break
    return path
