"""The contracts of steps and trainers, tried on a spring of which only the position is measured."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from echolens import registry
from echolens.dynamics.equations import Equations
from echolens.estimates import Prediction
from echolens.experiments.folder import FILES
from echolens.interfaces.step import PluginStep, Step, StepContext, StepOutput
from echolens.interfaces.trainer import Trainer
from echolens.recording import Recording
from echolens.steps.reconstruct import reconstruct
from echolens.testing.contract import configured, implementation, require, requiring
from echolens.testing.model import check_model, check_result

T = np.arange(1000) * 0.02
STIFFNESS = 4.0025
POSITION = np.exp(-0.05 * T) * np.cos(2 * T)
VELOCITY = -0.05 * POSITION - 2 * np.exp(-0.05 * T) * np.sin(2 * T)
RECORDING = Recording(T, {"x": POSITION + 1e-3 * np.random.default_rng(0).standard_normal(len(T))})
FILE_NAME = re.compile(r"\w[\w.-]*\.(csv|yaml)")
PARAMETER_ERROR, STATE_ERROR = 0.05, 0.15  # relative: hundreds of times what this record allows


def check_step(plugin: type[Step] | str, /, **options: Any) -> None:
    """Its result, tables, charts and models are what the runner can write, and the same at every call."""
    found = implementation("step", plugin)
    if not issubclass(found, PluginStep):
        for name, field in found.Options.model_fields.items():
            require(not field.is_required(), f"The option {name!r} needs a default.")
        require("id" not in found.Options.model_fields, "`id` belongs to the experiment. Give the option another name.")
    step = found.parse(options)
    with requiring("Its `settings` must survive being written to experiment.yaml."):
        settings = found.parse(step.settings).settings
    require(settings == step.settings, "Its `settings` must read back as they were written.")
    for file in step.files:
        require(FILE_NAME.fullmatch(file) and file not in FILES, f"{file!r} cannot be the name of a step's file.")

    earlier: dict[str, Any] = {}
    output, again = _run(step, earlier), _run(step, earlier)
    require(isinstance(output, StepOutput), "`run` must return an echolens.StepOutput.")
    check_result(output.result, again.result)
    require({*output.tables, *output.experiments} <= set(step.files), "`files` must list each file that it writes.")
    for table in output.tables.values():
        require(len({len(column) for column in table.values()}) == 1, "A table's columns must have one length.")
    for model in output.models:
        check_model(model, RECORDING)
    require(all(len(runs) == 1 for runs in output.estimates.values()), "`estimates` holds one Prediction for each run.")
    require(step.predicts or not output.predictors, "A step with predictors must set `predicts`.")
    for predictor in output.predictors:
        _check_prediction(predictor.predict(RECORDING))


def check_trainer(plugin: type[Trainer] | str, /, **options: Any) -> None:
    """It finds the spring's velocity and its stiffness, from a guess that is a tenth too low."""
    found, parsed = configured("trainer", plugin, options)
    reservoir = registry.DEFAULT_RECIPE if found.trains_reservoir else None
    with requiring("`train` must return an echolens.Reconstruction."):
        fit, again = (reconstruct(RECORDING, _spring(), trainer=found(parsed), reservoir=reservoir) for _ in range(2))
    require(list(fit.states) == ["x", "v"], "`states` must hold every state, in the system's order.")
    require(list(fit.measured) == list(fit.fitted) == ["x"], "`measured` and `fitted` must hold the measured signals.")
    columns = [fit.t, fit.run, *fit.states.values(), *fit.fitted.values(), *fit.sd.values()]
    require(all(np.shape(column) == T.shape for column in columns), "Each signal needs a value for each sample.")
    require(list(fit.parameters) == ["k"], "`parameters` must hold the unknown parameters, and no others.")
    require(abs(fit.parameters["k"].value / STIFFNESS - 1) < PARAMETER_ERROR, f"It must find k = {STIFFNESS}.")
    error = np.sqrt(np.nanmean((fit.states["v"] - VELOCITY) ** 2)) / VELOCITY.std()
    require(error < STATE_ERROR, f"It must find the hidden velocity, and is off by {error:.0%}.")
    require(bool(fit.observer) == found.trains_reservoir, "It returns an observer if and only if `trains_reservoir`.")
    check_result(fit, again)


def _spring() -> Equations:
    return Equations(equations={"x": "v", "v": "-k * x - 0.1 * v"}, parameters={"k": {"guess": 0.9 * STIFFNESS}})


def _run(step: Step, earlier: dict[str, Any]) -> StepOutput:
    """After the steps that it needs, with their defaults."""
    for need in step.needs:
        if need != "system" and need not in earlier:
            earlier[need] = _run(registry.create("step", need), earlier).result
    system = _spring() if step.uses_system or "system" in step.needs else None
    step.check(system)
    return step.run(StepContext([RECORDING], system, 0, dict(earlier)))


def _check_prediction(prediction: Prediction) -> None:
    require(isinstance(prediction, Prediction), "A predictor must return an echolens.Prediction.")
    signals: Mapping[str, Any]
    for signals in prediction.values, prediction.sd:
        require(all(np.shape(y) == T.shape for y in signals.values()), "A prediction needs a value for each sample.")
