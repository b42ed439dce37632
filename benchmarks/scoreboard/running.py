"""Draw a board's problems, and solve each in a worker under a limit on processor time."""

import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import asdict
from importlib import import_module
from itertools import count, islice
from multiprocessing import get_context
from queue import SimpleQueue
from time import process_time
from types import ModuleType
from typing import Any, Protocol

import numpy as np

from benchmarks.scoreboard.tally import Row, Score

PROBLEMS_A_WORKER = 50  # compiled code is never freed, so workers are replaced


class Problem(Protocol):
    answerable: bool
    """Whether a good method should be right with `ok`, decided from the truth and the design alone."""
    about: dict[str, Any]
    """What was drawn, in builtin types, for the problem's row."""

    def solve(self) -> Any:
        """Call echolens. Only this is timed, and an exception from it counts as a refusal."""

    def judge(self, result: Any) -> Score:
        """Compare what `solve` returned with the truth."""


class OutOfTime(BaseException):
    """Not an `Exception`, so that no handler in the solver takes it for a failed start."""


def problem(board: str, seed: int, index: int) -> Problem:
    """One problem of a run, whatever else that run held."""
    return _module(board).draw(kind_of(board, index), np.random.default_rng([seed, index]))


def kind_of(board: str, index: int) -> str:
    kinds = _module(board).KINDS
    return kinds[index % len(kinds)]


def indices(board: str, kinds: Sequence[str], problems: int) -> list[int]:
    """Of the first problems that have one of `kinds`, or any kind if there are none."""
    known = dict.fromkeys(_module(board).KINDS)
    if unknown := set(kinds) - set(known):
        raise ValueError(f"no kind is named {', '.join(unknown)}; choose from {', '.join(known)}")
    return list(islice((index for index in count() if kind_of(board, index) in (kinds or known)), problems))


def attempts(board: str, seed: int, chosen: Sequence[int], workers: int, limit: float) -> Iterator[Row]:
    """The problems' rows, as they end. A worker that dies costs only its own problem."""
    idle: SimpleQueue[ProcessPoolExecutor] = SimpleQueue()
    for _ in range(workers):
        idle.put(_worker())

    def in_worker(index: int) -> Row:
        worker = idle.get()
        try:
            return worker.submit(_attempt, board, seed, index, limit).result()
        except BrokenProcessPool:
            worker = _worker()
            row = worker.submit(_unsolved, board, seed, index).result()
            return row | {"outcome": "timeout", "seconds": limit, "note": "the worker was stopped, or died"}
        finally:
            idle.put(worker)

    threads = ThreadPoolExecutor(workers)
    try:
        for ended in as_completed([threads.submit(in_worker, index) for index in chosen]):
            yield ended.result()
    finally:
        threads.shutdown(cancel_futures=True)
        while not idle.empty():
            idle.get().shutdown()


def _module(board: str) -> ModuleType:
    return import_module(f"benchmarks.scoreboard.{board}")


def _worker() -> ProcessPoolExecutor:
    return ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=PROBLEMS_A_WORKER)


def _unsolved(board: str, seed: int, index: int, drawn: Problem | None = None) -> Row:
    drawn = drawn or problem(board, seed, index)
    kind = kind_of(board, index)
    return {"seed": seed, "index": index, "kind": kind, "answerable": bool(drawn.answerable), "about": drawn.about}


def _attempt(board: str, seed: int, index: int, limit: float) -> Row:
    drawn = problem(board, seed, index)
    row, start = _unsolved(board, seed, index, drawn), process_time()
    signal.signal(signal.SIGPROF, _interrupt)
    try:
        _set_timers(limit)
        try:
            result = drawn.solve()
        finally:
            _set_timers(0)
            row["seconds"] = process_time() - start
    except OutOfTime:
        return row | {"outcome": "timeout"}
    except Exception as error:
        return row | {"outcome": "refused", "note": f"{type(error).__name__}: {error}"}
    score = drawn.judge(result)
    return row | {"outcome": score.outcome} | asdict(score)


def _set_timers(seconds: float) -> None:
    """The first interrupts Python. The second has no handler, so it ends a worker that stays in compiled code."""
    signal.setitimer(signal.ITIMER_PROF, seconds)
    signal.setitimer(signal.ITIMER_VIRTUAL, 1.5 * seconds)


def _interrupt(*_: object) -> None:
    raise OutOfTime
