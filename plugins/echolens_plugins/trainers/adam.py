"""The trainer of Doan et al.: a reservoir's readout fitted to data and equations by gradient descent."""

from dataclasses import replace
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from echolens import (
    Estimate,
    Floats,
    InputError,
    Reconstruction,
    Scheme,
    Trainer,
    Training,
    angles,
    fit_to_equations,
    observe,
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
        estimates = [observer.apply(recording) for recording in recordings]
        states = {name: np.concatenate([run[name] for run in estimates]) for name in system.states}

        misfits = _misfits(states, parameters, reference)
        verdict = worst([reference.verdict, "poor_fit" if misfits else "ok"])
        warnings = (*reference.warnings, *misfits)
        path = np.column_stack(list(states.values()))
        observer = observer.calibrated(recordings[0], [path])
        return Reconstruction(
            system=system,
            t=reference.t,
            run=reference.run,
            states=states,
            measured=reference.measured,
            fitted=observe(
                system, list(reference.measured), reference.t, path, system.values | parameters, reference.inputs
            ),
            inputs=reference.inputs,
            scheme=Scheme("euler") if forward else reference.scheme,
            verdict=verdict,
            warnings=warnings,
            parameters={name: Estimate(value, np.nan, np.nan) for name, value in parameters.items()},
            unidentifiable=reference.unidentifiable,
            observer=replace(observer, verdict=verdict, warnings=warnings),
        )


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
        "It needs nearly clean samples and hundreds of units. Use `trainer: trajectory`, or more `units`."
    ]
