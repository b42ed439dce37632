"""The filter on new data: a whole record or a sample at a time, and what its innovations say of them."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from struct import Struct
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.estimates import Estimates, with_deviations
from echolens.observers.kalman.kernels import Bank, answer_columns, filtered, single_step
from echolens.observers.kalman.model import Numbers, StochasticModel
from echolens.observers.kalman.recursion import Answer
from echolens.observers.kalman.rows import Feeder
from echolens.observers.sampling import check_names, range_warnings
from echolens.observers.stream import Stream
from echolens.recording import Recording
from echolens.results import Verdict
from echolens.streaming import next_time

BLOCK = 16_384  # samples at once, which bounds the memory
COARSEST = 200  # of the filter's steps in a usual interval; more is a mistaken unit of time


@dataclass(frozen=True, eq=False, kw_only=True)
class KalmanFilter:
    """Every state and its deviation at each sample, from the fitted equations and the samples up to that one."""

    model: StochasticModel
    reads: Sequence[str]
    """The signals that new data must have. The fit's other sensors are used where they are given."""
    low: Sequence[float]
    high: Sequence[float]
    """Past these, each of the model's signals is far outside its training range."""
    held_out: dict[str, float]
    consistent: bool = False
    """Whether its innovations on the fitted record were as the fit's noise levels predict."""

    @property
    def targets(self) -> Sequence[str]:
        return self.model.system.states

    @property
    def dt(self) -> float:
        return self.model.dt

    def check_intervals(self, intervals: Floats) -> None:
        model = self.model
        if intervals.any() and (dt := np.median(intervals[intervals > 0])) > COARSEST * model.longest_step:
            raise InputError(
                f"The samples are {dt:.6g} apart, and the model was trained on samples {model.dt:.6g} apart. "
                f"Check the unit of time: the filter takes intervals up to {COARSEST * model.longest_step:.6g}."
            )

    def apply(self, recording: Recording) -> Estimates:
        check_names(self.reads, recording.measured | recording.inputs)
        return self.on(recording)

    def on(self, recording: Recording) -> Estimates:
        """From whichever of the signals it has."""
        values, names = self.model.table(recording), self.targets
        parts, faults, done = [], dict[str, str](), 0
        for answer in answers(self.model, recording):
            rows = slice(done, done := done + len(answer.states))
            found = self.faults(recording.t[rows], values[rows], answer)
            faults |= {cause: text for cause, text in found.items() if cause not in faults}
            parts.append(np.hstack([answer.states, answer.sd]))
        states, sd = np.split(np.concatenate(parts).T, 2)
        return Estimates(
            t=recording.t,
            states=dict(zip(names, states, strict=True)),
            sd=dict(zip(names, sd, strict=True)),
            outside=np.asarray(self.outside(values).any(axis=1)),
            verdict="poor_fit" if faults else "ok",
            warnings=tuple(faults.values()),
            time_unit=recording.time_unit,
            method="filter",
        )

    def outside(self, values: Floats) -> NDArray[np.bool_]:
        return (values < self.low) | (values > self.high)

    def faults(self, t: Floats, values: Floats, answer: Answer) -> dict[str, str]:
        """A sentence for each way in which the samples contradict the equations, keyed by its cause.

        A sample outside the training range is no fault if the equations predicted it.
        """
        model, sensors = self.model, self.model.structure.sensors
        unexpected = np.maximum(answer.wild, answer.strain).max(axis=1, keepdims=True) >= 1
        found = range_warnings(model.signals, t, self.outside(values) & unexpected)
        for row, sensor in np.argwhere(answer.strain >= 1)[:1]:
            found["misfit"] = (
                f"By t = {t[row]:.10g} the samples of {sensors[sensor]} no longer obey the fitted equations and noise "
                "levels, so the estimates may be further off than their deviations say. Look for a changed constant, "
                "a disturbance or a faulty sensor, and fit the equations to the new data."
            )
        for row, entry in np.argwhere(np.abs(answer.moves) >= 1)[:1]:
            kind, place = model.structure.nuisances[entry - len(model.numbers.mean)]
            signal = (model.system.inputs if kind == "input" else sensors)[place] if kind != "parameter" else None
            name = f"the correction of {signal}" if signal else list(model.system.defaults)[place]
            found["constant"] = (
                f"By t = {t[row]:.10g} the samples call for a {'higher' if answer.moves[row, entry] > 0 else 'lower'} "
                f"value of {name} than the fit allows, so the system has changed. Fit the equations to the new data."
            )
        return found

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        header = {name: getattr(self, name) for name in _PLAIN_FIELDS} | self.model.written()
        numbers = {name: np.asarray(array) for name, array in self.model.numbers._asdict().items()}
        return {"header": np.array(json.dumps(header)), **numbers}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        header = json.loads(arrays["header"].item())
        numbers = Numbers(**{name: arrays[name] for name in Numbers._fields})
        if any(np.isnan(array).any() for array in numbers):
            raise ValueError("a filter's numbers are all known")
        return cls(model=StochasticModel.read(header, numbers), **{name: header[name] for name in _PLAIN_FIELDS})


_PLAIN_FIELDS = ("reads", "low", "high", "held_out", "consistent")


def answers(model: StochasticModel, recording: Recording) -> Iterator[Answer]:
    """Those at the recording's samples, in blocks."""
    feeder, bank, values = Feeder(model, recording.conditions), None, model.table(recording)
    stated = [recording.deviations.get(name, recording.noise.get(name, np.nan)) for name in model.structure.sensors]
    deviations = np.column_stack([np.broadcast_to(each, len(recording)) for each in stated])
    for first in range(0, len(recording), BLOCK):
        rows, last = feeder.push(*(part[first : first + BLOCK] for part in (recording.t, values, deviations)))
        bank, table = filtered(model, rows, bank)
        yield _answer(model, table[last])


def _answer(model: StochasticModel, table: Floats) -> Answer:
    return Answer(*(table[:, columns] for columns in answer_columns(model)))


class FilterStream(Stream):
    """The usual sample, while one filter keeps track, takes a short way through Python and one call of JAX."""

    def __init__(self, kalman: KalmanFilter, verdict: Verdict, warnings: tuple[str, ...]) -> None:
        super().__init__(verdict, warnings)
        self._kalman, model = kalman, kalman.model
        self._dt, self._names = model.dt, with_deviations(model.system.states)
        self._pick = itemgetter(*model.signals, model.signals[0])  # one more, so that a lone signal gives a tuple too
        self._feeder: Feeder | None = None
        self._bank, self._tracking = Bank.fresh(model.numbers), False
        self._advance, self._vector = single_step(model)
        answered = answer_columns(model)[-1].stop
        self._belief = slice(answered, answered + self._bank.beliefs.shape[1])
        self._bytes, self._row_at = self._vector.data.cast("B"), 8 * self._belief.stop
        self._write_row = Struct(f"{len(self._vector) - self._belief.stop}d").pack_into
        self._read_answer = Struct(f"{len(self._names) + 1}d").unpack_from
        self._t: float | None = None
        self._values: Sequence[float] = ()
        filtered(model, np.zeros((1, len(self._vector) - self._belief.stop)))  # compile before a sample is waiting

    @property
    def outside(self) -> bool:
        return bool(self._values) and bool(self._kalman.outside(np.array(self._values, float)).any())

    def step(self, sample: Mapping[str, float], t: float | None = None) -> dict[str, float]:
        """The first sample may also hold the run's conditions."""
        try:
            values = self._pick(sample)[:-1]
        except KeyError:
            check_names(self._kalman.reads, sample.keys())
            values = [sample.get(name, np.nan) for name in self._kalman.model.signals]
        t = next_time(t, self._t, self._dt)
        feeder = self._feeder = self._feeder or Feeder(self._kalman.model, sample)
        self._t, self._values = t, values
        row = feeder.usual_row(t, values)
        if not (row and self._tracking):
            signals = np.array([values], float)
            return self._unusual(t, signals, np.array([row]) if row else feeder.push(np.array([t]), signals)[0])
        self._write_row(self._bytes, self._row_at, *row)
        self._vector[:] = self._advance(self._vector)
        answer = self._read_answer(self._bytes)
        if answer[-1] >= 1:
            self._examine(t, np.array([values], float), self._vector[None])
        return dict(zip(self._names, answer))  # noqa: B905  # the surprise is left over

    def _unusual(self, t: float, values: Floats, rows: Floats) -> dict[str, float]:
        if self._tracking:
            self._bank.beliefs[0] = self._vector[self._belief]
        self._bank, table = filtered(self._kalman.model, rows, self._bank)
        self._vector[self._belief], self._tracking = self._bank.beliefs[0], bool(self._bank.count == 1)
        if table[-1, len(self._names)] >= 1:
            self._examine(t, values, table[-1:])
        return dict(zip(self._names, table[-1].tolist(), strict=False))

    def _examine(self, t: float, values: Floats, table: Floats) -> None:
        answer = _answer(self._kalman.model, table)
        self.note(self._kalman.faults(np.array([t]), values, answer))
        if answer.lost.any():
            self._bank, self._tracking = Bank.fresh(self._kalman.model.numbers), False
