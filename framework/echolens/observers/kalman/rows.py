"""From samples as they come to the rows that drive the filter. No row depends on a later sample."""

from collections.abc import Mapping, Sequence
from math import isfinite, nan
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.pieces import Links
from echolens.dynamics.readings import delayed, moments
from echolens.dynamics.schedule import Indices, Schedule, ranges
from echolens.errors import InputError
from echolens.interfaces.drive import Drive
from echolens.observers.kalman.model import StochasticModel

STRETCH = 1.25  # an interval this much longer than the longest step is still crossed in one
MOST_STEPS = 10_000  # across one gap; after a longer one the filter starts afresh
UNEVEN = 2.5  # an interval this many times its predecessor takes no curvature from it
USUAL_WAIT = 1.5  # in an input's longest usual intervals; beyond it, the input is in doubt


class CausalSchedule(Schedule):
    """A smooth input follows the parabola through its last three samples."""

    def _bulge(self, rise: Floats, steps: np.typing.NDArray[np.bool_]) -> Floats:
        width = np.diff(self.knots)
        usable = (width[1:] < UNEVEN * width[:-1]) & ~steps[1:-1]
        return np.append(0, np.where(usable, _bulge(rise[:-1], width[:-1], rise[1:], width[1:]), 0))


def _bulge(earlier_rise: Any, earlier_width: Any, rise: Any, width: Any) -> Any:
    return (earlier_rise / earlier_width - rise / width) * width**2 / (earlier_width + width)


def _bend_doubt(first: Any, middle: Any, end: Any) -> Any:
    """The next sample might have bent an input otherwise, so its mean is in doubt by as much as the bend adds."""
    return (2 / 3 * (middle - (first + end) / 2)) ** 2


def early_inputs(model: StochasticModel) -> list[str]:
    """Those that act before they are logged, which nothing that runs live can allow for."""
    feeder = Feeder(model, {name: value or 0.0 for name, value in model.conditions.items()})
    return [name for name, delay in feeder.delays() if delay < 0]


class Feeder:
    """Takes one run in blocks of any size, as tables of the sensors followed by the logged inputs."""

    def __init__(self, model: StochasticModel, conditions: Mapping[str, float]) -> None:
        system, self.model = model.system, model
        self.conditions = dict.fromkeys(system.options.conditions, 0.0)
        for name, fitted in model.conditions.items():
            if (value := conditions.get(name, fitted)) is None:
                raise InputError(
                    f"The filter needs the condition {name!r}, which differed between the fitted runs. "
                    f"Add it to the recording's `conditions`, or give --condition {name}=VALUE."
                )
            self.conditions[name] = float(value)
        self._sensors = len(model.structure.sensors)
        self._past: list[list[float]] = []
        """The time and the signals of the latest samples, with each missing value replaced by the last."""
        self._logged: Floats | None = None
        """When each input was last logged, unless all were at the latest sample."""
        self._reach = max((delay for _, delay in self.delays()), default=0.0)
        special = system.state_events or system.time_switches or system.vocabulary.delays or self._reach
        self._plain = not (special or model.clipping or model.repeating or len(model.inputs) < len(system.inputs))
        self._longest = min(
            [STRETCH * model.longest_step, *(USUAL_WAIT * wait for *_, wait, _ in model.inputs.values())]
        )
        self._constants = [self.conditions[name] for name in system.options.conditions]
        self._certain, self._unstated = [0.0] * (len(system.states) + len(system.inputs)), [nan] * self._sensors
        self._unforced = [*self._constants * 3, *self._certain]

    def delays(self) -> list[tuple[str, float]]:
        """Each input as often as the equations take it, with how long after its logging."""
        links = self._links(Drive(np.zeros(1), {}, self.conditions), np.zeros(1), np.zeros(1))
        return [(name, float(delay[0])) for name, _, delay, _ in links.taps(self.model.numbers.values)]

    def push(self, t: Floats, values: Floats, deviations: Floats | None = None) -> tuple[Floats, Indices]:
        """The rows up to the last of these samples, and the number of the row at which each sample stands."""
        model, sensors = self.model, self._sensors
        if not self._past:
            self._past = [[t[0], *self._unstated, *(mean for mean, *_ in model.inputs.values())]]
            self._logged = np.full(len(model.inputs), -np.inf)
        known = len(self._past)
        table = np.vstack([self._past, np.column_stack([t, values])])
        latest = np.maximum.accumulate(np.isfinite(table) * np.arange(len(table))[:, None])
        held, times = np.take_along_axis(table, latest, axis=0), table[:, 0]
        logged = times[latest[known - 1 :, 1 + sensors :]]
        if self._logged is not None:
            logged = np.where(latest[known - 1 :, 1 + sensors :] < known, self._logged, logged)

        before = times[known - 1 : -1]
        counts = np.maximum(np.ceil((t - before) / model.longest_step - (STRETCH - 1)), 1)
        broken = counts > MOST_STEPS
        counts = np.where(broken, 1, counts).astype(np.intp)
        sample, step = ranges(np.zeros(len(t), np.intp), counts)
        end = t[sample] - (t - before)[sample] * (1 - (step + 1) / counts[sample])
        start = np.where(broken[sample], end, np.append(before[0], end[:-1]))
        inputs = dict(zip(model.inputs, held[:, 1 + sensors :].T, strict=True))
        links = self._links(Drive(times, inputs, self.conditions), start, end)
        pieces = links.cut(model.numbers.values)
        last = pieces.first[np.cumsum(counts)] - 1
        owner = np.searchsorted(last, np.arange(len(pieces.table)))

        now = self._links(links.schedule, t, t)
        samples = np.full((len(owner), 2 * sensors), np.nan)
        samples[last, :sensors] = self._measurements(values[:, :sensors], held[known - 1 : -1, 1 : 1 + sensors])
        samples[last, sensors:] = np.nan if deviations is None else deviations
        unlogged = self._input_doubt(t[:, None] - logged[:-1], t - before)[owner]
        width = len(model.system.forcing_names)
        course = pieces.table[:, 3 : 3 + 3 * width].reshape(len(owner), 3, width)[..., : len(model.system.inputs)]
        doubts = self._dose_doubt(links, pieces.table), unlogged + _bend_doubt(*course.swapaxes(0, 1))
        rows = np.hstack([pieces.table, *doubts, delayed(now, moments(now), model.numbers.values)[owner], samples])
        rows[last[broken], 1] = np.nan

        self._past = held[max(int(np.searchsorted(times, t[-1] - self._reach)) - 2, 0) :].tolist()
        self._logged = None if (logged[-1] == t[-1]).all() else logged[-1]
        return rows, last

    def usual_row(self, t: float, values: Sequence[float]) -> list[float] | None:
        """The row of `push` for a sample that needs no cutting and has all its inputs: the cheap, usual case."""
        past = self._past
        if not (self._plain and past and self._logged is None and (length := t - past[-1][0]) <= self._longest):
            return None
        start = past[-1][0]
        if len(values) == self._sensors:
            past[-1][0] = t
            return [start, length, 0.0, *self._unforced, t, *self._constants, *values, *self._unstated]
        if len(past) < 2 or not isfinite(sum(values[self._sensors :])):
            return None
        samples, earlier = values[: self._sensors], start - past[-2][0]
        histories = zip(*(row[self._sensors - len(values) :] for row in (*past[-2:], values)), strict=True)
        courses = [self._course(column, history, earlier, length) for column, history in enumerate(histories)]
        first, middle, end, now = ([*each, *self._constants] for each in zip(*courses, strict=True))
        doubts = self._certain[: -len(courses)] + [_bend_doubt(*course[:3]) for course in courses]
        self._past = [past[-1], [t, *values]]
        return [start, length, 0.0, *first, *middle, *end, *doubts, t, *now, *samples, *self._unstated]

    def _course(self, column: int, history: Sequence[float], earlier: float, length: float) -> list[float]:
        """An input at the start, middle and end of the last interval, and as logged, from its last three samples."""
        (hold, _, offset), (oldest, old, new) = self.model.scheme.of_input(column), history
        first, end = new if hold == "next" else old, old if hold == "previous" else new
        bent = hold == "smooth" and length < UNEVEN * earlier
        middle = (first + end) / 2 + (_bulge(old - oldest, earlier, new - old, length) / 4 if bent else 0)
        return [first + offset, middle + offset, end + offset, new + offset]

    def _links(self, source: Drive | Schedule, start: Floats, end: Floats) -> Links:
        schedule = source if isinstance(source, Schedule) else CausalSchedule([source])
        return Links(self.model.system, self.model.scheme, schedule, np.zeros(len(start), np.intp), start, end)

    def _measurements(self, samples: Floats, previous: Floats) -> Floats:
        """Without the readings that are clipped or only repeated."""
        model = self.model
        low, high = np.transpose([model.clipping.get(name, [-np.inf, np.inf]) for name in model.structure.sensors])
        repeated = (samples == previous) & np.isin(model.structure.sensors, model.repeating)
        return np.where((low < samples) & (samples < high) & ~repeated, samples, np.nan)

    def _dose_doubt(self, links: Links, table: Floats) -> Floats:
        size, values = len(self.model.system.states), self.model.numbers.values
        changes = [(links.cut(values + error).table - table)[:, -size:] ** 2 for error in self.model.dose_errors]
        return np.asarray(sum(changes, np.zeros((len(table), size))))

    def _input_doubt(self, waits: Floats, intervals: Floats) -> Floats:
        """An input that has not been logged for n usual intervals may be n usual changes off, and stays so as long.

        White noise stands for that, so its variance is multiplied by n.
        """
        doubt = np.zeros((len(intervals), len(self.model.system.inputs)))
        for (name, (_, variance, usual, change)), wait in zip(self.model.inputs.items(), waits.T, strict=True):
            late = np.where(intervals > 0, wait / usual - USUAL_WAIT, 0).clip(0, MOST_STEPS)
            lasting = np.minimum(late, 2 * variance / change if change else 1)
            doubt[:, self.model.system.inputs.index(name)] = np.minimum(change * late**2, 2 * variance) * (1 + lasting)
        return doubt
