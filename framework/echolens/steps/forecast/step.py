"""`forecast` as a step of an experiment."""

from collections.abc import Sequence
from typing import Annotated

from echolens.estimates import Prediction
from echolens.interfaces.step import Continuation, Step, StepContext, StepOutput
from echolens.registry import DEFAULT_RECIPE, OneOf, Recipe
from echolens.steps.forecast.choice import forecast
from echolens.steps.forecast.request import ForecastOptions

SOURCES = {"equations": "reconstruct", "linear": "identify"}


class ForecastStep(Step):
    """Continues the record past its end, with a 95% band."""

    title = "Forecast"
    files = ("forecast.csv",)
    predicts = True
    compared = ("valid_time",)

    class Options(ForecastOptions, Step.Options):
        reservoir: Annotated[Recipe | None, OneOf("reservoir", DEFAULT_RECIPE.name)] = None
        """Forecast with this reservoir: a `name` and its options."""

    @property
    def needs(self) -> Sequence[str]:
        return [SOURCES[self.options.method]] if self.options.method in SOURCES else []

    def run(self, context: StepContext) -> StepOutput:
        models = [context.earlier[step] for step in SOURCES.values() if step in context.earlier]
        ahead = forecast([*models, *context.recordings], **dict(self.options), seed=context.seed)
        source = {"equations": "reconstruct", "reservoir": "reconstruct"}.get(ahead.method, "identify")
        return StepOutput(
            ahead,
            basis=[context.earlier[source]] if source in context.earlier else [],
            tables={"forecast.csv": ahead.columns()},
            models=[ahead.forecaster] if ahead.forecaster else [],
            continuation=Continuation(
                Prediction(ahead.t, ahead.states), lambda truth: {"valid_time": ahead.valid_time(truth)}
            ),
        )
