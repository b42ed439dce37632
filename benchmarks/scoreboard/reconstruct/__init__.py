"""The board of `reconstruct`.

To look at one problem: `drawn = benchmarks.scoreboard.problem("reconstruct", seed, index)` has `recordings()`,
`system()` and `truth`, and `drawn.judge(drawn.solve())` scores it.
"""

from numpy.random import Generator

from benchmarks.scoreboard.reconstruct import designs, faults, instruments, ordinary
from benchmarks.scoreboard.reconstruct.problems import Problem
from benchmarks.scoreboard.reconstruct.truth import Unsuitable

MOST_DRAWS = 200

# A third of the problems have no fault, so that false alarms are counted too.
ROTATION = (
    *(ordinary.exact, ordinary.small, ordinary.chaotic, ordinary.process_noise),
    *(instruments.channel_skew, faults.alias, designs.replicates, instruments.coloured, instruments.gain),
    *(ordinary.exact, faults.late_input, designs.conditions, ordinary.tracker, instruments.clipping),
    *(ordinary.chaotic, faults.bound, designs.doses, instruments.outliers, faults.drift),
    *(ordinary.exact, ordinary.small, instruments.offset, designs.poisson, faults.feedback),
    *(ordinary.random_forcing, faults.onset, designs.per_run, instruments.growing, faults.noisy_input),
    *(ordinary.exact, ordinary.chaotic, ordinary.process_noise, instruments.lag, designs.tables),
    *(faults.swapped_rates, designs.lognormal, instruments.repeated, faults.short_pulse, designs.dead_time),
    *(ordinary.exact, ordinary.small, faults.missing_term, designs.deviations, faults.large_offset),
    designs.start_time,
)
KINDS = tuple(kind.__name__ for kind in ROTATION)


def draw(kind: str, rng: Generator) -> Problem:
    for _ in range(MOST_DRAWS):
        try:
            return ROTATION[KINDS.index(kind)](rng)
        except Unsuitable:
            continue
    raise RuntimeError(f"None of {MOST_DRAWS} draws made a problem of the kind {kind}.")
