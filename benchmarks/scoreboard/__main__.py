"""Solve a board's problems, and print by kind how many were right, flagged, and wrong with `ok`."""

import argparse
import json
import os
import secrets
from pathlib import Path

from benchmarks.scoreboard.running import attempts, indices
from benchmarks.scoreboard.tally import line, table


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scoreboard", description=__doc__)
    parser.add_argument("board", help="reconstruct or identify")
    parser.add_argument("--problems", type=int, default=100, metavar="N")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--kinds", type=lambda text: text.split(","), default=[], metavar="A,B")
    parser.add_argument("--workers", type=int, default=1)
    parser.add_argument("--limit", type=float, default=60, metavar="SECONDS", help="processor time for one problem")
    parser.add_argument("--rows", type=Path, metavar="FILE.jsonl", help="write a row for each problem as it ends")
    parser.add_argument("--only", type=int, nargs="+", metavar="INDEX", help="solve these, and print their whole rows")
    parser.add_argument("--table", type=Path, metavar="FILE.jsonl", help="solve nothing, and tally these rows")
    given = parser.parse_args()
    if given.table:
        rows = map(json.loads, given.table.read_text("utf-8").splitlines())
        print(table([row for row in rows if not given.kinds or row["kind"] in given.kinds]))
        return
    try:
        chosen = given.only or indices(given.board, given.kinds, given.problems)
    except ValueError as error:
        parser.error(str(error))
    print(f"{given.board} --seed {given.seed}", flush=True)
    rows = []
    with (given.rows or Path(os.devnull)).open("w", encoding="utf-8") as file:
        for row in attempts(given.board, given.seed, chosen, given.workers, given.limit):
            rows.append(row)
            print(json.dumps(row), file=file, flush=True)
            print(json.dumps(row, indent=1) if given.only else line(row), flush=True)
    if not given.only:
        print(f"\n{table(rows)}")


if __name__ == "__main__":
    main()
