"""`discover` on flows that it was not developed on, beside PySINDy, and on ODEBench. Times are the processor's."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time
from typing import TypeVar

import numpy as np

from benchmarks import puzzles
from benchmarks.attractors import KNOWN, UNSEEN
from benchmarks.harness import Row
from benchmarks.peers import sindy
from benchmarks.puzzles import Puzzle

T = TypeVar("T")

DRAWS = 2  # of each flow


def rows(seed: int) -> Iterator[Row]:
    rng, flows, lorenz = np.random.default_rng(seed), [*UNSEEN.values()] * DRAWS, KNOWN["lorenz"]
    for level in 0.1, 0.3:
        drawn = [puzzles.whole(flow, level, rng) for flow in flows]
        yield Row(*board(f"No equations, all states at {level:.0%} noise", drawn), *best_of_sindy(drawn))
    for missing, job in (1, "One term missing"), (0, "Nothing missing"):
        drawn = [puzzles.gapped(flow, 0.1, rng, missing) for flow in flows]
        yield Row(*board(f"{job}, one state hidden, 20 dB", drawn))
    drawn = [puzzles.whole(lorenz, 0.01, rng, hide="y") for _ in range(10)]
    yield Row(*board("No equations, Lorenz from x and z at 40 dB", drawn))
    yield Row(
        *board("No equations, 10,000 samples at 10% noise", [puzzles.whole(f, 0.1, rng, 10_000) for f in flows[:4]])
    )
    if folder := os.environ.get("ECHOLENS_REFERENCE_DATA"):
        yield from odebench(json.loads(Path(folder, "odebench.json").read_text("utf-8")), rng)


def board(job: str, drawn: Sequence[Puzzle]) -> tuple[str, float, float, str]:
    answers, seconds = zip(*(clocked(puzzle.solve) for puzzle in drawn), strict=True)
    exact = np.array([puzzle.found(answer) == puzzle.wanted for puzzle, answer in zip(drawn, answers, strict=True)])
    ok = np.array([answer.verdict == "ok" for answer in answers])
    accuracy = (
        f"exact in {exact.sum()} of {len(drawn)}, {np.sum(exact & ok)} of them `ok`; "
        f"other terms with `ok` in {np.sum(~exact & ok)}; slowest {max(seconds):.2g} s"
    )
    return job, median(seconds), seconds[0], accuracy


def best_of_sindy(drawn: Sequence[Puzzle]) -> tuple[str, float, str]:
    tried = {name: [clocked(partial(sindy.solves, name, puzzle)) for puzzle in drawn] for name in sindy.METHODS}
    best = max(tried, key=lambda name: sum(solved for solved, _ in tried[name]))
    solved, seconds = zip(*tried[best], strict=True)
    told = "told the degree, tuned on each record by the truth, and timed only until a tuning is right"
    peer = f"PySINDy's best of {len(tried)} methods, {best}; {told}"
    return peer, median(seconds), f"exact in {sum(solved)}"


def odebench(entries: Sequence[dict], rng: np.random.Generator) -> Iterator[Row]:
    """The method was developed on the systems with odd numbers."""
    for parity, half in (0, "even"), (1, "odd"):
        runs = [clocked(partial(puzzles.textbook, each, rng)) for each in entries * DRAWS if each["id"] % 2 == parity]
        fitted, other = np.sum([np.greater(scores, 0.9) for (_, scores), _ in runs], axis=0)
        accuracy = f"R² over 0.9 in {fitted} of {len(runs)}, and from the other initial value in {other}"
        job = f"ODEBench, {half} numbers, 150 samples with 5% multiplicative noise"
        yield Row(job, median(seconds for _, seconds in runs), accuracy=accuracy)


def clocked(work: Callable[[], T]) -> tuple[T, float]:
    start = process_time()
    return work(), process_time() - start
