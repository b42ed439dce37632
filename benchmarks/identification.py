"""Identification with the order unknown, beside PyDMD's optimised DMD told the order."""

from collections.abc import Iterator
from functools import partial
from statistics import median

import numpy as np

import echolens
from benchmarks.harness import Row, timed
from benchmarks.peers import dmd
from benchmarks.records import PAPER, Linear, lasting_poles, pole_error, ring_down

PEER = f"PyDMD BOPDMD on {dmd.DELAY_ROWS} delay rows, told the order"


def rows(seed: int) -> Iterator[Row]:
    rng = np.random.default_rng(seed)
    for samples, draws in ((200, 100), (1000, 100), (5000, 40)):
        records = [ring_down(PAPER, samples, rng) for _ in range(draws)]
        yield _compared(f"The paper's oscillator, {samples:,} samples", records)
    for samples, outputs, draws in ((100_000, 1, 3), (5000, 16, 10)):
        records = [ring_down(lasting_poles(2, samples, rng), samples, rng, outputs) for _ in range(draws)]
        signals = f", {outputs} outputs" if outputs > 1 else ""
        yield _compared(f"Random systems of order 4, {samples:,} samples{signals}", records)


def _compared(job: str, records: list[Linear]) -> Row:
    order = 2 * len(records[0].poles)
    ours, theirs = [], []
    for recording, _, _ in records:
        ours.append(timed(partial(echolens.identify, recording), repeats=1))
        theirs.append(timed(partial(dmd.poles, recording.t, np.array([*recording.measured.values()]), order), 1))

    def accuracy(answers: list[np.ndarray]) -> str:
        errors = [pole_error(found, record.poles) for found, record in zip(answers, records, strict=True)]
        return f"pole error {np.sqrt(np.mean(np.square(errors))):.3g}"

    right = f"order right in {sum(timing.value.order == order for timing in ours)} of {len(records)}"
    return Row(
        job,
        median(timing.warm for timing in ours),
        ours[0].cold,
        f"{accuracy([timing.value.poles for timing in ours])}; {right}",
        PEER,
        median(timing.warm for timing in theirs),
        accuracy([timing.value for timing in theirs]),
    )
