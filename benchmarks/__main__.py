"""`python -m benchmarks [NAME ...] [--seed N]`: run them and rewrite their sections of docs/benchmarks.md."""

import argparse
import os
import platform
import re
import secrets
from pathlib import Path

from benchmarks.harness import Growth, Row, collect, in_new_process

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
TITLES = {
    "scaling": "From a hundred samples to a million, through Python",
    "commands": "The command line, as whole processes",
    "trajectory": "The trajectory solve",
    "assimilation": "The trajectory solve on data assimilation's standard cases",
    "discovery": "Finding equations",
    "reservoirs": "The reservoir",
    "observers": "The observer of 1000 Lorenz samples, in processor time",
    "forecasting": "Forecasts by the reservoir",
    "identification": "Linear models",
    "disturbances": "Linear models under unrecorded forces and feedback",
    "nonlinear": "Nonlinear networks, beside peers given the same time",
    "denoising": "Denoising",
    "files": "Reading and writing",
    "sweeps": "Sweeps",
}
INTRODUCTION = """# Benchmarks

`pip install -e ".[bench]" && python -m benchmarks` writes this page, with fresh seeds each time. Name sections
to run only those, as in `python -m benchmarks trajectory --seed 1`.

Times are in seconds. *Warm* is a repeated call, usually the best of a few. *Cold* is the first, with its compilation;
for a whole process, it is with an empty compilation cache. A peer is timed in the same run on the same data, and
*ratio* is its time over our warm one. *Growth* is the most that ten times the samples multiplied the time, and *cold*
beside it is at 100 samples. On a shared machine, times vary by a fifth between runs, and PyDMD's twofold. Nothing has
been measured on a GPU.

Where echolens is behind, or short of twice as fast:

- Reading a file, against pandas told its dialect. echolens finds the dialect, checks each line and mends the times.
- A stream of single samples, where each call into JAX costs about as much as reservoirpy's whole step.
- Ambient modes, against pyOMA2 without intervals, and closed loops, against SIPPY's less accurate subspace methods.
  Each is one decomposition at a given order. SIPPY's Box-Jenkins fit is our estimator too, and about as accurate.
- Denoising a thousand samples, where echolens also estimates the noise, to check the width that it chose.
- The trajectory solve against dynamax, whose smoother neither chooses the noise nor tests the fit.
- `discover` against PySINDy, which is timed only until one of its tunings is right.
- A whole process that runs the solve on a short record. Most of its time goes to imports and compiled code.
"""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(TITLES))
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TITLES):
        parser.error(f"no benchmark is named {', '.join(unknown)}")
    earlier = PAGE.read_text("utf-8") if PAGE.exists() else ""
    sections = dict(re.findall(r"^## (.+)\n((?:(?!## ).*\n)*)", earlier, re.MULTILINE))
    for name in arguments.names or TITLES:
        rows = in_new_process(collect, name, arguments.seed)
        sections[TITLES[name]] = section(name, arguments.seed, rows)
        parts = [f"## {title}\n\n{sections[title].strip()}\n" for title in TITLES.values() if title in sections]
        PAGE.write_text("\n".join([INTRODUCTION, *parts]), "utf-8")


def section(name: str, seed: int, rows: list[Row | Growth]) -> str:
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    table = [rows[0].headings, ["---"] * len(rows[0].headings), *(row.cells() for row in rows)]
    return "\n".join([f"`{name} --seed {seed}`, on {machine}.\n", *(f"| {' | '.join(cells)} |" for cells in table)])


if __name__ == "__main__":
    main()
