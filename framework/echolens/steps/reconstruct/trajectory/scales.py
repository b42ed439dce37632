"""The size of everything, from the data and the equations, so that no threshold depends on units."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.dynamics.integrators import Scheme
from echolens.steps.reconstruct.trajectory.grid import bridged
from echolens.steps.reconstruct.trajectory.problem import Point, Problem

LEAST_SHARE = 0.05  # a state that hardly moves keeps this much of the size that its couplings suggest
ANGLE = 1.5  # the most that an angle's size counts for, however many turns it makes
VAGUE = 10.0  # a prior this many times a state's range says nothing
RECURRENT = 20  # correlation times, after which a record has shown its range
LEAST_SPREAD = 1e-6  # of a signal's level: a constant still needs a size


@dataclass(frozen=True)
class Scales:
    sensors: Floats
    memory: float
    """The number of samples over which the fastest signal changes by its own size."""
    expected: Floats
    """Each state's size as the equations suggest it, before there is a trajectory."""
    states: Floats
    centre: Floats
    extent: Floats
    """The farthest that each state goes from its centre."""
    likely_start: Floats
    start_spread: Floats
    """The prior on each run's initial state, where that is not known."""
    parameters: Floats

    @classmethod
    def of(cls, problem: Problem, scheme: Scheme, point: Point) -> "Scales":
        sensors, memory = np.array([_spread(z) for z in problem.cleaned.T]), correlation_time(problem.cleaned)
        links = problem.probes
        flow, starts = problem.flow_at_probes(scheme, point), point.states[links - 1]
        readings = problem.readings(links, point.states[links], point.values)
        drift, slopes = _typical(flow.value - starts), _typical(flow.by_state - np.eye(starts.shape[1]))
        expected = _expected(_typical(readings.by_state) / sensors[:, None], slopes, drift, memory)
        expected = np.where(problem.turning, np.minimum(expected, ANGLE), expected)
        effect = memory * (_typical(flow.by_unknown) / expected[:, None]).max(axis=0)
        effect = np.maximum(effect, (_typical(readings.by_unknown) / sensors[:, None]).max(axis=0))
        guess = np.abs(point.values[list(problem.free)])
        parameters = np.where(guess > 0, guess, 1 / np.where(effect > 0, effect, 1))
        centre = point.states.mean(axis=0)
        return cls(sensors, memory, expected, expected, centre, expected, centre, VAGUE * expected, parameters)

    def at(self, problem: Problem, point: Point) -> "Scales":
        """The same, with the sizes that `point` shows."""
        columns = np.ascontiguousarray(point.states.T)
        centre = columns.mean(axis=1)
        states = np.maximum(columns.std(axis=1), LEAST_SHARE * self.expected)
        states = np.where(problem.turning, np.minimum(states, ANGLE), states)
        extent = np.maximum(np.abs(columns - centre[:, None]).max(axis=1), states)
        # A state so fast that its start leaves no trace is taken to have settled already.
        likely, spread = point.states[problem.grid.starts + 1], VAGUE * extent
        if len(problem.grid) > RECURRENT * self.memory * len(problem.grid.runs):
            # The start is one more visit to the same states. This reweighting is Student's t with three degrees
            # of freedom, so a start that the data put far out is still believed.
            distance = np.abs(point.states[problem.grid.starts] - centre).max(axis=0)
            likely, spread = centre, np.sqrt((3 * states**2 + distance**2) / 4)
        parameters = np.maximum(self.parameters, np.abs(point.values[list(problem.free)]))
        return replace(
            self,
            states=states,
            centre=centre,
            extent=extent,
            likely_start=likely,
            start_spread=spread,
            parameters=parameters,
        )

    def relative_noise(self, noise: Floats) -> float:
        """One figure for the sensors' noise over their size."""
        return float(np.exp(np.log(noise / self.sensors).mean()))


def correlation_time(z: Floats) -> float:
    """The first lag, in steps of √2, at which one of the signals has lost half of its correlation."""
    nodes = np.arange(len(z), dtype=float)
    signals = np.nan_to_num([bridged(nodes, signal) for signal in z.T])
    signals -= signals.mean(axis=1, keepdims=True)

    def correlation(lag: float) -> Floats:
        return np.asarray(np.vecdot(signals[:, round(lag) :], signals[:, : -round(lag)]))

    lag, enough = 1.0, correlation(1) / 2
    while lag < len(z) / 4 and (correlation(lag) >= enough).all():
        lag *= np.sqrt(2)
    return lag


def _spread(signal: Floats) -> float:
    samples = signal[np.isfinite(signal)]
    return float(max(samples.std(), LEAST_SPREAD * np.abs(samples).max())) if samples.any() else 1.0


def _typical(values: Floats) -> Floats:
    """The root mean square over the probes."""
    return np.asarray(np.sqrt(np.mean(np.nan_to_num(values, posinf=0, neginf=0) ** 2, axis=0)))


def _expected(seen: Floats, slopes: Floats, drift: Floats, memory: float) -> Floats:
    """Sizes spread outwards from the sensors: a state is as large as it is driven, or as its effect allows."""
    with np.errstate(divide="ignore", invalid="ignore"):
        sizes = 1 / seen.max(axis=0)
        settling = np.minimum(memory, 1 / np.diag(slopes))
        while (known := np.isfinite(sizes)).any() and not known.all():
            by_effect = (sizes[known, None] / (memory * slopes[known])).min(axis=0)
            driven = settling * np.maximum(slopes[:, known] @ sizes[known], drift)
            one = np.minimum(by_effect, np.where(driven > 0, driven, np.inf))
            between = np.where(np.isfinite(by_effect) & (driven > 0), np.sqrt(by_effect * driven), one)
            sizes = np.where(known, sizes, between)
            if (np.isfinite(sizes) == known).all():
                break
    return np.where(np.isfinite(sizes), sizes, 1.0)
