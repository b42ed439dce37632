"""The size of everything, from the data and the equations, so that nothing depends on units."""

from dataclasses import dataclass, replace

import numpy as np

from echolens.arrays import Floats
from echolens.inference.model import Model, Point
from echolens.inference.screening import Mask

LEAST_SHARE = 0.05  # a state that hardly moves keeps this much of the size that its couplings suggest
RECURRENT = 20  # correlation times, after which a record has shown its range


@dataclass(frozen=True)
class Scales:
    sensors: Floats
    expected: Floats
    """Each state's size as the equations suggest it, before there is a trajectory."""
    states: Floats
    centre: Floats
    extent: Floats
    """The farthest that each state goes from its centre."""
    start_spread: Floats
    """The deviation of the prior on a start that is not given."""
    revisited: Mask
    """The states whose start is taken as one more visit to their usual range. The others' prior has no centre."""

    @classmethod
    def of(cls, model: Model, point: Point) -> "Scales":
        grid, links = model.grid, model.probes
        sensors, values = np.array([_spread(z) for z in grid.cleaned.T]), model.values(point.theta, links)
        starts = point.states[grid.before[links]]
        flow = model.flow(point.theta)[links].linearise(starts, values, model.free)
        readings = model.readings(point.theta)[links].linearise(point.states[links], values, model.free)
        drift, slopes = _typical(flow.value - starts), _typical(flow.by_state - np.eye(starts.shape[1]))
        expected = _at_most_a_turn(
            model, _expected(_typical(readings.by_state) / sensors[:, None], slopes, drift, grid.correlation_lag)
        )
        centre = point.states.mean(axis=0)
        return cls(sensors, expected, expected, centre, expected, 10 * expected, np.zeros(len(centre), bool))

    def at(self, model: Model, point: Point) -> "Scales":
        """The same, with the sizes that `point` shows."""
        grid, columns = model.grid, np.ascontiguousarray(point.states.T)
        centre = columns.mean(axis=1)
        states = _at_most_a_turn(model, np.maximum(columns.std(axis=1), LEAST_SHARE * self.expected))
        extent = np.maximum(np.maximum(columns.max(axis=1) - centre, centre - columns.min(axis=1)), states)
        # Student's t with three degrees of freedom, by reweighting: a start that the data put far out is believed.
        distance = np.abs(point.states[grid.starts] - centre).max(axis=0)
        spread = np.sqrt((3 * states**2 + distance**2) / 4)
        sized = Scales(self.sensors, self.expected, states, centre, extent, spread, np.ones(len(centre), bool))
        return sized.vague(np.full(len(centre), len(grid) < RECURRENT * grid.correlation_lag * len(grid.starts)))

    def vague(self, states: Mask) -> "Scales":
        """With a prior on the start of these `states` that says nothing."""
        spread = np.where(states, 10 * self.extent, self.start_spread)
        return replace(self, start_spread=spread, revisited=self.revisited & ~states)


def sized(model: Model, scales: Scales, point: Point) -> Model:
    """`model`, in which a parameter guessed at zero has the size at which it would matter."""
    unknowns, links = model.unknowns, model.probes
    if all(quantity.guess for quantity in unknowns.quantities):
        return model
    linear = model.linearise(point)
    on_states = _typical(linear.forcing[links, :, :-1]) * model.grid.correlation_lag / scales.expected[:, None]
    effects = np.vstack([on_states, _typical(linear.slopes[links]) / scales.sensors[:, None]]).max(axis=0)
    quantities = tuple(
        replace(quantity, size=1 / effect) if effect and not quantity.guess else quantity
        for quantity, effect in zip(unknowns.quantities, effects, strict=True)
    )
    return replace(model, unknowns=replace(unknowns, quantities=quantities))


def _at_most_a_turn(model: Model, sizes: Floats) -> Floats:
    """An angle's size counts for a quarter turn at most, however many it makes."""
    return np.where(model.turning, np.minimum(sizes, np.pi / 2), sizes)


def _spread(signal: Floats) -> float:
    samples = signal[np.isfinite(signal)]
    if not samples.any():
        return 1.0
    level = np.abs(samples).max()  # a constant still needs a size, well above its rounding
    return float(samples.std() if samples.std() > 1e-12 * level else 1e-6 * level)


def _typical(values: Floats) -> Floats:
    """The root mean square over the probes."""
    return np.asarray(np.sqrt(np.mean(np.nan_to_num(values, posinf=0, neginf=0) ** 2, axis=0)))


def _expected(seen: Floats, slopes: Floats, drift: Floats, lag: float) -> Floats:
    """Sizes spread outwards from the sensors: a state is as large as it is driven, or as its effect allows."""
    sizes = 1 / seen.max(axis=0)
    settling = np.minimum(lag, 1 / np.diag(slopes))
    while (known := np.isfinite(sizes)).any() and not known.all():
        by_effect = (sizes[known, None] / (lag * slopes[known])).min(axis=0)
        driven = settling * np.maximum(slopes[:, known] @ sizes[known], drift)
        one = np.minimum(by_effect, np.where(driven > 0, driven, np.inf))
        between = np.where(np.isfinite(by_effect) & (driven > 0), np.sqrt(by_effect * driven), one)
        sizes = np.where(known, sizes, between)
        if (np.isfinite(sizes) == known).all():
            break
    return np.where(np.isfinite(sizes), sizes, 1.0)
