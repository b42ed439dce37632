"""Fitting a reservoir to known targets."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import jax
import numpy as np

from echolens.errors import InputError
from echolens.observers.changes import LONGEST_WASHOUT, ChangeTest, regress_means
from echolens.observers.envelope import usual_range
from echolens.observers.labelled import FEWEST_SAMPLES, Labelled
from echolens.observers.network import ReservoirNetwork, Scaling, draw
from echolens.observers.readout import regress
from echolens.observers.reservoir import ReservoirObserver
from echolens.observers.sampling import Sampling, table
from echolens.observers.training_data import TickedRun, excerpts, scalings, split, training_washout
from echolens.observers.tuning import shared_options, tune
from echolens.observers.washout import measure_washout
from echolens.precision import float64
from echolens.registry import Recipe

TRIALS = 24
CALIBRATION_SAMPLES = 60_000  # of a run, on which the change test is set
THINNING = 3  # of simulated ticks: neighbours teach much the same, and to simulate more costs less than to sum them
NEGLIGIBLE_ERROR = 2e-4  # in standard deviations of the target; a smaller one is not worth its longer washout
RESTARTS = 6  # places at which the washout is measured


@float64
def fit_reservoir(
    recorded: Sequence[Labelled], names: tuple[str, ...], recipe: Recipe, seed: int, simulated: Sequence[Labelled] = ()
) -> ReservoirObserver:
    """`simulated` runs teach it too. `held_out` comes from the `recorded` ones alone, and `sd` from all."""
    if (count := min(len(run.recording.distinct()) for run in recorded)) < FEWEST_SAMPLES:
        raise InputError(f"A reservoir needs runs of {FEWEST_SAMPLES} samples or more, not {count}.")
    recorded, simulated = [run.distinct() for run in recorded], [run.distinct() for run in simulated]
    options, sampling = shared_options(recipe.settings), Sampling.of([run.recording for run in recorded])
    runs, more = ([TickedRun.of(*run, sampling) for run in each] for each in (recorded, simulated))
    washout = training_washout(runs, options.washout)
    if more:
        more = [TickedRun.chained(more)]
        low, high = usual_range(np.concatenate([run.u for run in runs + more]))
        sampling = replace(sampling, low=low, high=high)
    inputs, outputs = scalings(runs + more, options.standardise)
    longest = max((run.u for run in runs + more), key=len)

    sample, least = split(excerpts(more or runs, washout), inputs, outputs, washout), np.inf

    def error(settings: dict[str, Any]) -> float:
        nonlocal least
        drawn = draw(recipe.name, settings, len(sampling.names), seed)
        regression = regress(drawn, sample)
        ridges, errors = regression.validate(options.ridge)
        network = ReservoirNetwork(drawn, regression.readout(ridges), inputs, outputs)
        errors = np.maximum(errors, NEGLIGIBLE_ERROR)
        total = float(np.linalg.norm(errors))
        if total < least and options.washout is None and not measure_washout(network, longest, errors, 2).enough:
            return 1 + total  # behind every reservoir that can forget its start
        least = min(least, total)
        return total

    settings = tune(recipe, error, TRIALS)
    drawn = draw(recipe.name, settings, len(sampling.names), seed)
    regression = own = regress(drawn, split(runs, inputs, outputs, washout), "fitting the observer")
    if more:
        regression = own.joined(regress(drawn, split(more, inputs, outputs, washout), thinning=THINNING))
    ridges, errors = regression.validate(options.ridge)
    network = ReservoirNetwork(drawn, regression.readout(ridges), inputs, outputs)
    on_record = own.held_out.errors(regression.fitted.readout(ridges)) if more else errors
    forgets, spread = True, Scaling.of(np.concatenate([run.targets for run in runs])).spread
    if options.washout is None:
        washout, forgets = measure_washout(network, longest, np.maximum(errors, NEGLIGIBLE_ERROR), RESTARTS)
    return ReservoirObserver(
        network=network,
        recipe=Recipe(recipe.name, settings),
        sampling=sampling,
        targets=names,
        washout=washout,
        forgets=forgets,
        held_out=dict(zip(names, (on_record * outputs.spread / spread).tolist(), strict=True)),
        sd=dict(zip(names, (errors * outputs.spread).tolist(), strict=True)),
    ).calibrated(max((run.recording for run in recorded), key=len), [run.states for run in (*recorded, *simulated)])


@float64
def with_change_test(
    observer: ReservoirObserver, names: Sequence[str], changed: Sequence[Labelled], unchanged: Sequence[Labelled]
) -> ReservoirObserver:
    """The runs that are `changed` are labelled with how far each of the constants in `names` was moved."""
    network, sampling = observer.network, observer.sampling
    runs = [TickedRun.of(*run.distinct(), sampling) for run in changed]  # not chained: it must learn to ignore a start
    none, washout = Scaling.none(len(names)), min(observer.washout, LONGEST_WASHOUT)
    regression = regress_means(network.reservoir, split(runs, network.inputs, none, washout))
    readout = np.hstack([network.readout, regression.readout(regression.validate(None)[0])])
    outputs = jax.tree.map(np.append, network.outputs, none)
    wider = replace(observer, network=replace(network, readout=readout, outputs=outputs))
    recordings = [run.distinct().head(CALIBRATION_SAMPLES).recording for run in unchanged]
    readouts = [wider.outputs(run.t, table(run, sampling.names))[0][:, -len(names) :] for run in recordings]
    return replace(wider, changes=test) if (test := ChangeTest.of(names, readouts)) else observer
