"""`python -m benchmarks [NAME ...] [--seed N]`: run them and rewrite their sections of docs/benchmarks.md."""

import argparse
import os
import platform
import re
import secrets
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

from benchmarks.harness import Row, collect

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
TITLES = {
    "trajectory": "The trajectory solve",
    "assimilation": "The trajectory solve on data assimilation's standard cases",
    "reservoirs": "The reservoir",
    "forecasting": "Forecasts by the reservoir",
    "identification": "Linear models",
    "denoising": "Denoising",
    "files": "Reading and reporting",
    "commands": "The command line",
    "sweeps": "Sweeps",
}
INTRODUCTION = """# Benchmarks

`pip install -e ".[bench]" && python -m benchmarks` writes this page, with fresh seeds each time. Name sections
to run only those, as in `python -m benchmarks trajectory --seed 1`.

Times are in seconds, through Python unless a row says "whole process". *Warm* is a repeated call. *Cold* is the
first, with its compilation; for a whole process, it is with an empty compilation cache. A peer is timed in the
same run on the same data, and *ratio* is its time over our warm one. Nothing has been measured on a GPU.
CasADi's time varies tenfold between draws, and from a flat start it often ends in a wrong minimum.
"""
COLUMNS = ["Job", "Warm", "Cold", "Accuracy", "Peer", "Its time", "Its accuracy", "Ratio"]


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
        # A new process for each, so that cold is cold.
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            rows = process.submit(collect, name, arguments.seed).result()
        sections[TITLES[name]] = section(name, arguments.seed, rows)
        parts = [f"## {title}\n\n{sections[title].strip()}\n" for title in TITLES.values() if title in sections]
        PAGE.write_text("\n".join([INTRODUCTION, *parts]), "utf-8")


def section(name: str, seed: int, rows: list[Row]) -> str:
    machine = f"{os.cpu_count()} cores, {platform.system()} {platform.machine()}, Python {platform.python_version()}"
    table = [COLUMNS, ["---"] * len(COLUMNS), *(row.cells() for row in rows)]
    return "\n".join([f"`{name} --seed {seed}`, on {machine}.\n", *(f"| {' | '.join(cells)} |" for cells in table)])


if __name__ == "__main__":
    main()
