"""`denoise` as a step of an experiment."""

from dataclasses import replace
from typing import ClassVar

from echolens.estimates import Prediction
from echolens.interfaces.step import PluginStep, StepContext, StepOutput
from echolens.registry import OneOf
from echolens.results import stacked, worst
from echolens.steps.denoise import DEFAULT_DENOISER, denoise


class DenoiseStep(PluginStep):
    """Adds a smoothed copy of each measured signal. It takes a denoiser's `name` and options."""

    title = "Denoising"
    plugins: ClassVar[OneOf] = OneOf("denoiser", DEFAULT_DENOISER)
    files = ("denoised.csv",)
    compared = ("rmse.*", "width.*")

    def run(self, context: StepContext) -> StepOutput:
        """The result is that of the first run, with the verdict and the warnings of all."""
        runs = [denoise(recording, self.plugin) for recording in context.recordings]
        warnings = tuple(dict.fromkeys(warning for run in runs for warning in run.warnings))
        estimates = [Prediction(run.recording.t, run.signals) for run in runs]
        return StepOutput(
            replace(runs[0], verdict=worst(run.verdict for run in runs), warnings=warnings),
            tables={"denoised.csv": stacked([run.columns() for run in runs])},
            figures={"runs": [run.summary() for run in runs]} if len(runs) > 1 else {},
            estimates={"": estimates},
            recordings=[
                recording.with_smoothed(smooth.at(recording.t))
                for recording, smooth in zip(context.recordings, estimates, strict=True)
            ],
        )
