"""`identify` as a step of an experiment."""

from typing import ClassVar

from echolens.interfaces.step import PluginStep, Predictor, StepContext, StepOutput
from echolens.registry import OneOf
from echolens.steps.identify import DEFAULT_IDENTIFIER, identify


class IdentifyStep(PluginStep):
    """Finds a model of the recording without equations. It takes an identifier's `name` and options."""

    title = "Identified model"
    plugins: ClassVar[OneOf] = OneOf("identifier", DEFAULT_IDENTIFIER)
    predicts = True
    compared = ("order", "modes.0.*.value")

    def run(self, context: StepContext) -> StepOutput:
        model = identify(context.recordings, self.plugin)
        predictor = Predictor(f"{model.kind} model", model.predict, beats_mean=True)
        return StepOutput(model, models=[model], predictors=[predictor])
