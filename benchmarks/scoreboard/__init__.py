"""Fresh problems with a known truth, and a count of how often `ok` is right. Run `python -m benchmarks.scoreboard`.

A board is a module of this package with two names: `KINDS`, which its problems take in turn (a repeated kind is
drawn more often), and `draw(kind, rng)`, which returns a `Problem`.
"""

from benchmarks.scoreboard.running import Problem, problem
from benchmarks.scoreboard.tally import Score, covers, deviations

__all__ = ["Problem", "Score", "covers", "deviations", "problem"]
