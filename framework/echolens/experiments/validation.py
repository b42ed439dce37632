"""The fitted models on data that no step saw: their errors, and whether their own bands allow for them."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, TypeVar

import numpy as np

from echolens.arrays import Floats
from echolens.charts import BLUE, GREEN, Panel, Trace, overview, zoom
from echolens.errors import cause
from echolens.estimates import Prediction
from echolens.experiments.scoring import difference, scores
from echolens.experiments.stage import PlannedStep
from echolens.interfaces.model import ForecastingModel
from echolens.interfaces.step import Predictor, StepOutput
from echolens.reading import Loaded
from echolens.results import Z95, Result, Verdict, side_by_side, stacked, worst

T = TypeVar("T")

# Where the band is right, 0.27% of the samples lie beyond three deviations. By Markov's inequality a tenth of them
# do so in under 3% of records, however their errors are correlated, and a few wild samples never count.
FAR, MOST_FAR = 3.0, 0.1
MISLEADING = 0.1  # of the signal's standard deviation; a smaller miss misleads nobody, however narrow the band


@dataclass(frozen=True)
class ValidationTrial:
    """One predictor on every validation run."""

    stage: PlannedStep
    result: Result
    predictor: Predictor
    runs: Sequence[Prediction]
    misses: Sequence[str]

    @property
    def label(self) -> str:
        return self.predictor.label + (f" of {self.stage.id}" if self.stage.renamed else "")


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Validation(Result):
    runs: Sequence[Loaded]
    trials: Sequence[ValidationTrial]
    angles: Collection[str]
    verdict: Verdict
    warnings: tuple[str, ...]

    def misses(self, output: StepOutput) -> list[str]:
        """Those of the step's own result, and of the results that it rests on."""
        results = [output.result, *output.basis]
        return [miss for trial in self.trials if any(trial.result is each for each in results) for miss in trial.misses]

    def _answers(self) -> dict[tuple[str, ...], dict[str, ValidationTrial]]:
        """Under each key of result.json, the trial that answers for each signal.

        A step with an `id` has its own keys, and answers under the plain ones for what no other step does.
        """
        answers: dict[tuple[str, ...], dict[str, ValidationTrial]] = {}
        for trial in sorted(self.trials, key=lambda trial: (trial.predictor.simulates, not trial.stage.renamed)):
            key = tuple(filter(None, [trial.predictor.key]))
            for place in [key, *[(trial.stage.id, *key)] * trial.stage.renamed]:
                answers.setdefault(place, {}).update((name, trial) for run in trial.runs for name in run.values)
        return dict(sorted(answers.items()))

    def summary(self) -> dict[str, Any]:
        truths = [(run.recording.t, run.recording.measured | run.truth) for run in self.runs]
        figures: dict[str, Any] = {}
        for key, trials in self._answers().items():
            section = figures
            for part in key:
                section = section.setdefault(part, {})
            runs = [
                Prediction(
                    t, {name: y for name, trial in trials.items() if (y := trial.runs[n].values.get(name)) is not None}
                )
                for n, (t, _) in enumerate(truths)
            ]
            section |= scores(runs, truths, self.angles)
        return figures

    def headlines(self) -> dict[str, str]:
        return {}

    def columns(self) -> dict[str, Any]:
        """Each prediction under its signal's name and its key, with its band, and then the data."""
        tables, answers = [], self._answers()
        for n, run in enumerate(self.runs):
            values, bands = [], []
            for key, trials in answers.items():
                for name, trial in trials.items():
                    if name in (prediction := trial.runs[n]).values:
                        values.append({(column := "_".join([name, *key])): prediction.values[name]})
                        bands.append(
                            dict(zip([f"{column}_low", f"{column}_high"], _band(prediction, name) or (), strict=False))
                        )
            known = run.recording.measured, run.truth
            data = [
                {f"{name}_{role}": y for name, y in part.items()}
                for role, part in zip(("measured", "truth"), known, strict=True)
            ]
            tables.append(side_by_side({"t": run.recording.t}, *values, *bands, *data))
        return stacked(tables)

    def charts(self) -> Iterator[Panel]:
        for trial in self.trials:
            simulates, traces = trial.predictor.simulates, []
            for n, (run, prediction) in enumerate(zip(self.runs, trial.runs, strict=True)):
                recording, which = run.recording, f", run {run.recording.label or n + 1}" * (len(self.runs) > 1)
                known = run.truth | recording.measured
                traces += [
                    Trace(
                        name + which,
                        recording.t,
                        y,
                        trial.label,
                        BLUE if simulates else GREEN,
                        known[name],
                        band=_band(prediction, name),
                        time_unit=recording.time_unit,
                        run=n,
                    )
                    for name, y in prediction.values.items()
                    if name in known and (simulates or name not in recording.measured)
                ]
            source = "the inputs alone" if simulates else "the measured signals up to each sample"
            caption = f"The prediction comes from {source}." + " The dots are the truth." * (not simulates)
            yield overview(f"The {trial.label} on unfitted data", caption, traces)
            if simulates:
                yield zoom(traces)


def validate(
    done: Sequence[tuple[PlannedStep, StepOutput]], runs: Sequence[Loaded], angles: Collection[str]
) -> Validation:
    trials, warnings = [], []
    for stage, output in done:
        for predictor in output.predictors:
            trial = ValidationTrial(stage, output.result, predictor, [], [])
            try:
                predictions = [_at_rows(predictor.predict(run.recording), run.recording.t) for run in runs]
            except Exception as error:  # whatever it is, the fit is still worth having
                warnings.append(f"The {trial.label} could not be validated. {cause(error)}")
                continue
            misses = list(_misses(trial, predictions, runs, angles))
            trials.append(replace(trial, runs=predictions, misses=misses))
            warnings += [*misses, *(warning for prediction in predictions for warning in prediction.warnings)]
    verdict: Verdict = "poor_fit" if any(trial.misses for trial in trials) else "ok"
    return Validation(runs=runs, trials=trials, angles=angles, verdict=verdict, warnings=tuple(dict.fromkeys(warnings)))


def lowered(output: StepOutput, misses: Sequence[str]) -> StepOutput:
    """With the validation's findings in the result, and in the models, so that whoever applies them hears too."""

    def flagged(result: T) -> T:
        if misses and isinstance(result, Result | ForecastingModel):
            result = copy(result)
            vars(result).update(verdict=worst([result.verdict, "poor_fit"]), warnings=(*result.warnings, *misses))
        return result

    return replace(output, result=flagged(output.result), models=[flagged(model) for model in output.models])


def _misses(
    trial: ValidationTrial, predictions: Sequence[Prediction], runs: Sequence[Loaded], angles: Collection[str]
) -> Iterator[str]:
    """A sentence for each signal whose samples fall well outside the predictive band, or nearer to their own mean."""
    # Without inputs, the mean is all that can be foretold of noise, and chance decides which of the two is nearer.
    label, worst_nrmse = trial.label, 1 if runs[0].recording.inputs else 1 + MISLEADING / 2
    compared: dict[str, list[Floats]] = {}
    for prediction, run in zip(predictions, runs, strict=True):
        for name, samples in run.recording.measured.items():
            if name in prediction.sd:
                compared.setdefault(name, []).append(np.array([prediction.values[name], samples, prediction.sd[name]]))
    for name, parts in compared.items():
        table = np.hstack(parts)
        table[2, np.isinf(table[0])] = 0  # no band excuses an overflow
        predicted, samples, sd = table[:, ~np.isnan(table).any(axis=0)]
        if not len(samples):
            continue
        error = np.abs(difference(predicted, samples, name in angles))
        if (share := np.mean(error > np.maximum(FAR * sd, MISLEADING * samples.std()))) > MOST_FAR:
            yield (
                f"Validation: {share:.0%} of the samples of {name} lie over {FAR:g} standard deviations from what the "
                f"{label} predicted. The model does not carry over to those data. Check that they were "
                "recorded alike, or fit a record that covers their conditions."
            )
        elif trial.predictor.beats_mean and (rmse := np.sqrt(np.mean(error**2))) > worst_nrmse * samples.std():
            yield (
                f"Validation: the {label} misses {name} by {rmse:.3g}, and a constant would miss it by only "
                f"{samples.std():.3g}. Fit a longer record, or validate on one in which {name} moves more."
            )


def _at_rows(prediction: Prediction, t: Floats) -> Prediction:
    return replace(prediction, t=t, values=prediction.at(t), sd=Prediction(prediction.t, prediction.sd).at(t))


def _band(prediction: Prediction, name: str) -> tuple[Floats, Floats] | None:
    if name not in prediction.sd:
        return None
    with np.errstate(invalid="ignore"):
        ends = prediction.values[name] + Z95 * np.outer([-1, 1], prediction.sd[name])
    low, high = ends.clip(*prediction.bounds.get(name, (-np.inf, np.inf)))
    return low, high
