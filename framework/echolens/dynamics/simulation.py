"""Made-up recordings whose truth is known."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from pydantic import Field, model_validator

from echolens import limits
from echolens.arrays import Floats
from echolens.dynamics.compiling import Static
from echolens.dynamics.flow import observe, propagate
from echolens.dynamics.integrators import Scheme
from echolens.errors import InputError, unknown
from echolens.formulas.expressions import Expression
from echolens.formulas.unknowns import numbers
from echolens.interfaces.system import OdeSystem, PhysicsResidual
from echolens.options import Options
from echolens.precision import float64
from echolens.recording import Recording

TOLERANCE = 1e-10  # of the adaptive solvers: far below any noise worth simulating
MOST_STEPS_A_SAMPLE = 200  # past this an explicit solver has met stiffness, and an implicit one a blow-up
RADAU_SUBSTEPS = 8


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
    initial: dict[str, float] = {}
    """The true start, where it differs from the system's."""
    parameters: dict[str, float] = {}
    """The true values. Left out, a known parameter keeps its value and an estimated one takes its default."""
    discard: int = Field(0, ge=0, le=limits.SAMPLES)
    """Samples to drop from the start. Time is zero at the first that is kept."""
    inputs: dict[str, str | float] = {}
    """Each input as a formula in `t`."""

    @model_validator(mode="after")
    def _noise_not_negative(self) -> Self:
        levels = self.noise.values() if isinstance(self.noise, dict) else [self.noise or 0]
        if any(level < 0 for level in levels):
            raise InputError("A standard deviation cannot be negative.", ("noise",))
        return self

    def check(self, system: PhysicsResidual, measured: Sequence[str]) -> None:
        """Raise an `InputError` unless these options can simulate `system`."""
        system.check_signals(measured, list(self.inputs))
        for key, what, given, valid in [
            ("initial", "state", self.initial, system.states),
            ("parameters", "parameter", self.parameters, system.defaults),
            ("noise", "measured signal", self.noise if isinstance(self.noise, dict) else {}, measured),
        ]:
            for name in given:
                if name not in valid:
                    raise InputError(unknown(what, name, valid), (key, name))
        system.check_integrator(self.integrator)
        system.check_equations()
        if (self.samples + self.discard) * len(system.states) * 8 > limits.FILE_BYTES:
            raise InputError("The simulation would not fit in 2 GB. Ask for fewer samples.", ("samples",))


@dataclass(frozen=True, eq=False)
class Simulation:
    recording: Recording
    truth: dict[str, Floats]
    """Every state and sensor, without noise."""


@float64
def simulate(
    system: PhysicsResidual, *, measured: Sequence[str] | None = None, seed: int = 0, **settings: Any
) -> Simulation:
    """Solve `system` and add noise to the `measured` states or sensors (by default, all the states)."""
    options, measured = SimulationOptions.parse(settings), list(measured or system.states)
    options.check(system, measured)
    t = np.arange(-options.discard, options.samples, dtype=np.float64) * options.dt
    drives = {name: Expression(str(text), [], ("inputs", name)) for name, text in options.inputs.items()}
    inputs = {name: np.broadcast_to(drive({"t": jnp.asarray(t)}), t.shape) for name, drive in drives.items()}
    values = system.values | {name: system.defaults[name] for name in system.unknowns} | options.parameters
    start = dict.fromkeys(system.states, 0.0) | {**system.start, **numbers(system.options.initial), **options.initial}

    states = _solve(system, options.integrator, t, np.array(list(start.values())), values, drives, inputs)
    if not (finite := np.isfinite(states).all(axis=1)).all():
        raise InputError(
            f"The simulation gives NaN or overflows at t = {t[finite.argmin()]:g}, from {start} with {values}. "
            "Check the equations and `initial`, or use a smaller dt or `integrator: auto`."
        )
    kept = slice(options.discard, None)
    t, inputs = t[kept], {name: signal[kept] for name, signal in inputs.items()}
    truth = observe(system, [*system.states, *system.sensors], t, states[kept], values, inputs)
    draws = np.random.default_rng(seed).standard_normal((len(t), len(measured))).T
    noisy = {
        name: truth[name] + _noise_level(options, name, truth[name]) * draw
        for name, draw in zip(measured, draws, strict=True)
    }
    return Simulation(Recording(t, noisy, inputs), truth)


def _noise_level(options: SimulationOptions, name: str, signal: Floats) -> float:
    given = options.noise.get(name) if isinstance(options.noise, dict) else options.noise
    if given is not None:
        return given
    return 0.0 if options.snr_db is None else float(signal.std() * 10 ** (-options.snr_db / 20))


def _solve(
    system: PhysicsResidual,
    integrator: str,
    t: Floats,
    start: Floats,
    values: Mapping[str, float],
    drives: Mapping[str, Expression],
    inputs: Mapping[str, Floats],
) -> Floats:
    fixed = {"euler": Scheme("euler"), "rk4": Scheme("rk4"), "radau": Scheme("radau", RADAU_SUBSTEPS)}
    if integrator in fixed or not isinstance(system, OdeSystem):
        scheme = fixed.get(integrator, fixed["radau"])
        return np.squeeze(propagate(system, scheme, t, start[None], values, inputs), axis=0)
    formulas = tuple(drives[name].text if name in drives else "0" for name in system.inputs)
    for solver in ["tsit5", "kvaerno5"] if integrator == "auto" else [integrator]:
        states = np.asarray(_adaptive(Static.of(system), solver, formulas, t, start, dict(values)))
        if np.isfinite(states).all():
            break
    return states


@partial(jax.jit, static_argnums=(0, 1, 2))
def _adaptive(
    static: Static, solver: str, formulas: tuple[str, ...], t: Array, start: Array, values: dict[str, Array]
) -> Any:
    import diffrax

    system: Any = static.system
    drives = [Expression(formula, [], ()) for formula in formulas]

    def field(t: Any, y: Array, params: dict[str, Array]) -> Array:
        return jnp.asarray(system.rhs(t, y, jnp.array([drive({"t": t}) for drive in drives]), params))

    return diffrax.diffeqsolve(
        diffrax.ODETerm(field),
        diffrax.Tsit5() if solver == "tsit5" else diffrax.Kvaerno5(),
        t[0],
        t[-1],
        dt0=None,
        y0=start,
        args=values,
        saveat=diffrax.SaveAt(ts=t),
        stepsize_controller=diffrax.PIDController(rtol=TOLERANCE, atol=TOLERANCE**2, dtmax=t[1] - t[0]),
        max_steps=MOST_STEPS_A_SAMPLE * max(len(t), 1000),
        adjoint=diffrax.ForwardMode(),
        throw=False,
    ).ys
