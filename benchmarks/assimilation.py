"""The trajectory solve beside DAPPER's iterative ensemble smoother, on DAPPER's own settings and draw."""

import contextlib
import io
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from typing import Any

import numpy as np

import echolens
from benchmarks.harness import Row, timed

# The smoother's tunings, around those that DAPPER suggests. The best by the truth is reported, with its time alone.
CASES = {
    "Lorenz63.sakov2012": ("lorenz", [{"N": 10, "infl": 1.02, "Lag": 2}]),
    "Lorenz96.sakov2008": ("lorenz96", [{"N": 24, "infl": 1.01, "Lag": lag, "nIter": 3} for lag in (20, 40)]),
}


def rows(seed: int) -> Iterator[Row]:
    with contextlib.redirect_stdout(io.StringIO()):
        import dapper.tools.progressbar
    dapper.tools.progressbar.disable_progbar = True
    for setting, (name, tunings) in CASES.items():
        dapper.set_seed(seed + 1)
        model = import_module(f"dapper.mods.{setting}").HMM
        truth, samples = model.simulate()
        system = echolens.create("system", name)
        recording = echolens.Recording(model.tseq.tto, dict(zip(system.states, np.stack(samples).T, strict=True)))
        ours = timed(partial(echolens.reconstruct, recording, system, reservoir=None), repeats=1)
        misses = np.column_stack(list(ours.value.states.values())) - truth[model.tseq.kko]
        error = np.sqrt(np.mean(misses**2, axis=1))[model.tseq.masko].mean()
        runs = [timed(partial(smoother_error, model, truth, samples, tuning), repeats=0) for tuning in tunings]
        best, tuning = min(zip(runs, tunings, strict=True), key=lambda pair: pair[0].value)
        yield Row(
            f"DAPPER's {setting}",
            ours.warm,
            ours.cold,
            f"RMSE {error:.3f}, {ours.value.verdict}",
            f"DAPPER's iEnKS, lag {tuning['Lag']}; told the noise, the start and that the equations are exact",
            best.warm,
            f"RMSE {best.value:.3f}",
        )


def smoother_error(model: Any, truth: np.ndarray, samples: np.ndarray, tuning: dict[str, float]) -> float:
    from dapper.da_methods import iEnKS

    smoother = iEnKS("Sqrt", rot=True, **tuning)
    smoother.assimilate(model, truth, samples, liveplots=False)
    smoother.stats.average_in_time()
    return float(smoother.avrgs.err.rms.s.val)
