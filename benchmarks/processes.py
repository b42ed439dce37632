"""Timing a whole process."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.harness import Timing, in_new_process, timed

REPOSITORY = Path(__file__).parents[1]
REPEATS = 2


@dataclass(frozen=True)
class Workplace:
    """A folder to run in, which also holds the compilation cache."""

    folder: Path

    def run(self, line: str, stdin: Path | None = None) -> float:
        """Run `python -m` with these words. Returns its peak memory in GB."""
        cache = self.folder / "cache"
        places = {"XDG_CACHE_HOME": str(cache), "PYTHONPATH": str(REPOSITORY)}
        with Path(stdin or os.devnull).open() as source, (self.folder / "printed").open("w") as printed:
            words = [sys.executable, "-m", *line.split()]
            process = subprocess.Popen(words, cwd=self.folder, env=os.environ | places, stdin=source, stdout=printed)
            _, status, usage = os.wait4(process.pid, 0)
        if code := os.waitstatus_to_exitcode(status):
            raise subprocess.CalledProcessError(code, line)
        return usage.ru_maxrss * 1024 / 1e9

    def timed(self, line: str, stdin: Path | None = None) -> Timing[float]:
        """From an empty cache."""
        shutil.rmtree(self.folder / "cache", ignore_errors=True)
        # A child's peak memory counts its parent's, so the parent is a small one.
        return in_new_process(timed, partial(self.run, line, stdin), REPEATS)
