"""The trainer of Doan et al.: a reservoir's readout fitted to data and equations by gradient descent."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from echolens import (
    Drive,
    Estimate,
    Floats,
    InputError,
    Observer,
    PhysicsResidual,
    Readings,
    Reconstruction,
    Trainer,
    Training,
    angles,
    fit_to_equations,
    train_trajectory,
    whole_turns,
    worst,
)

MISLEADING_ERROR = 0.15  # of a state's standard deviation, or of a parameter's value


class AdamTrainer(Trainer):
    """The physics-informed echo state network of Doan et al. (2020), checked against a trajectory solve."""

    trains_reservoir: ClassVar[bool] = True

    class Options(Trainer.Options):
        steps: int = Field(default=6000, ge=1, le=10_000_000)
        """Gradient steps."""
        learning_rate: float = Field(default=0.01, gt=0)
        """Adam's first rate, relative to each hidden state's size. It falls 300-fold."""
        batch: int = Field(default=256, ge=1, le=4096)
        """Samples in each step."""
        difference: Literal["auto", "forward", "midpoint"] = "auto"
        """Where the equations hold: at each sample, as in the paper, or halfway to the next. `auto` takes
        `forward` for data that Euler's method explains best."""

    def train(self, training: Training) -> Reconstruction:
        """The states as a physics-informed echo state network gives them; NaN in its washout.

        A low loss does not show that they are right, so the verdict compares them with a trajectory solve.
        """
        recordings, system, options, seed = training.recordings, training.system, self.options, training.seed
        if training.reservoir is None:
            raise InputError("The adam trainer trains a reservoir. Give it one.", ("reservoir",))
        _check_scope(system)
        reference = train_trajectory(recordings, system, training.integrator, seed)
        forward = options.difference == "forward" or (
            options.difference == "auto" and reference.scheme.method == "euler"
        )
        observer, parameters = fit_to_equations(
            recordings,
            system,
            training.reservoir,
            **options.model_dump(exclude={"difference"}),
            forward=forward,
            seed=seed,
        )
        values = np.array([(system.values | parameters)[name] for name in system.defaults], float)
        states, fitted = _along_runs(observer, training, reference, values)

        misfits = _misfits(states, parameters, reference)
        verdict = worst([reference.verdict, "poor_fit" if misfits else "ok"])
        weighed = any(run.deviations or run.distributions for run in recordings)
        note = "The adam trainer weighs all samples alike. The stated noise served only the solve that checks it."
        warnings = (*reference.warnings, *misfits, *[note] * weighed)
        observer = observer.calibrated(recordings[0].distinct(), [np.column_stack(list(states.values()))])
        derived = system.derived_values(values, recordings[0].conditions)
        return Reconstruction(
            system=system,
            t=reference.t,
            run=reference.run,
            states=states,
            measured=reference.measured,
            fitted=fitted,
            inputs=reference.inputs,
            scheme=replace(reference.scheme, method="euler", substeps=1) if forward else reference.scheme,
            verdict=verdict,
            warnings=warnings,
            parameters={name: Estimate(value, np.nan, np.nan) for name, value in parameters.items()},
            derived={name: Estimate(float(value), np.nan, np.nan) for name, value in derived.items()},
            unidentifiable=reference.unidentifiable,
            observer=replace(observer, verdict=verdict, warnings=warnings),
        )


def _check_scope(system: PhysicsResidual) -> None:
    """Refuse what eq. 4 has no place for."""
    unknowns = system.unknowns.items()
    faults = {
        "events, since a readout cannot jump": system.options.events,
        "a parameter for each run, since all runs share one readout": any(given.per_run for _, given in unknowns),
        "priors, since its loss is no likelihood": any(given.prior for _, given in unknowns),
        "an estimated delay or switching time, in which its loss has no slope": system.timing & system.unknowns.keys(),
    }
    for fault in (text for text, present in faults.items() if present):
        raise InputError(f"The adam trainer cannot take {fault}. Use `trainer: trajectory`.", ("trainer",))


def _along_runs(
    observer: Observer, training: Training, reference: Reconstruction, values: Floats
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """The states, within their bounds, and what the sensors would read, at the rows of `reference`."""
    system, runs = training.system, []
    for number, recording in enumerate(training.recordings):
        estimates = observer.apply(recording)
        rows = np.searchsorted(recording.t, reference.t[reference.run == number])
        runs.append(np.column_stack([estimates[name][rows] for name in system.states]))
    path, sensors = np.vstack(runs).clip(*system.state_bounds), tuple(reference.measured)
    drives = [Drive.of(recording) for recording in training.recordings]
    readings = Readings(system, reference.scheme, drives, sensors, reference.run, reference.t).read(path, values)
    return dict(zip(system.states, path.T, strict=True)), dict(zip(sensors, readings.T, strict=True))


def _misfits(states: dict[str, Floats], parameters: dict[str, float], reference: Reconstruction) -> list[str]:
    errors, periodic = {}, angles(reference.system)
    for name, solved in reference.states.items():
        difference = states[name] - solved
        if name in periodic:
            difference -= whole_turns(difference)
        size = np.std(solved) or np.abs(solved).max() or 1.0
        errors[name] = np.sqrt(np.nanmean(difference**2)) / size
    for name, value in parameters.items():
        estimate = reference.parameters[name]
        errors[name] = abs(value - estimate.value) / (abs(estimate.value) + estimate.high - estimate.low)
    misfits = [f"{name} by {error:.0%}" for name, error in errors.items() if not error < MISLEADING_ERROR]
    if not misfits:
        return []
    return [
        f"The adam trainer's answer differs from a trajectory solve of the same data: {', '.join(misfits)}. "
        "It needs nearly clean samples. Use `trainer: trajectory`, or more `steps`, or for chaos more `units`."
    ]
