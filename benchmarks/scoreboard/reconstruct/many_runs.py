"""Time and memory for 50 and for 500 runs of an oral dose, each with a volume of its own."""

import argparse
import resource
import secrets
import sys
from dataclasses import replace
from time import process_time

import numpy as np

from benchmarks.harness import in_new_process
from benchmarks.scoreboard.reconstruct.designs import with_own_values
from benchmarks.scoreboard.reconstruct.models import ORAL, View
from benchmarks.scoreboard.reconstruct.studies import draw_study

HOURS = np.array([0, 0.25, 0.5, 1, 2, 3.5, 5, 7, 9, 12, 24])


def measure(runs: int, seed: int) -> tuple[float, float, str]:
    """The processor time with compilation and without it, and a line about the rest."""
    rng, model = np.random.default_rng(seed), ORAL.seen(View("C", told="gut C"))
    study = replace(draw_study(rng, [model], (11, 11), runs=runs), snr_db=22).changed(t=HOURS)
    problem, seconds = with_own_values(rng, study, "V", answerable=True), []
    problem.settings["parameters"] |= {"ka": {"guess": 1, "min": 0.4}, "ke": {"guess": 0.2, "min": 0, "max": 0.4}}
    problem.settings["parameters"]["V"]["guess"] = 20
    for _ in range(2):
        start = process_time()
        fit = problem.solve()
        seconds.append(process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    score = problem.judge(fit)
    return *seconds, f"{peak / 1e9:.2f} GB, {score.outcome}, {score.coverage['parameters'][-1]:.0%} of volumes covered"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, nargs=2, default=[50, 500], metavar=("FEW", "MANY"))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    given, times = parser.parse_args(), []
    print(f"many_runs --seed {given.seed}")
    for runs in given.runs:
        cold, warm, rest = in_new_process(measure, runs, given.seed)
        times.append((cold, warm))
        print(f"{runs} runs: {cold:.3g} s of processor cold, {warm:.3g} s warm, {rest}", flush=True)
    print("The many took {:.1f} times as long cold, and {:.1f} times warm.".format(*np.divide(times[1], times[0])))


if __name__ == "__main__":
    main()
