"""Every kind of noise in the model, with its level."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from scipy.special import gammaln, xlogy

from echolens.arrays import Floats
from echolens.inference import diffusion, screening
from echolens.inference.grid import Grid
from echolens.inference.model import Linearisation, Model
from echolens.inference.scales import Scales
from echolens.inference.screening import Mask

Source: TypeAlias = Literal["white", "growth", "colour", "persistence", "filtered", "process", "inputs", "smoothness"]

LEAST_NOISE = 1e-8  # in sizes: below it, rounding would pass for signal
LEAST_SLACK = 2e-6  # of the noise: no record can tell it from none, and it keeps a chaotic system's orbit unique
FAINTEST = 1e-3  # of a count, or of a log-normal sample: below it, the likelihood continues as a Gaussian one


class Level(NamedTuple):
    """Entries of one source that are estimated, by a factor that they share."""

    source: Source
    entries: tuple[int, ...]


class SensorNoise(NamedTuple):
    """One sensor's levels, as variances."""

    white: float
    """For log-normal noise, that of the logarithm."""
    growth: float = 0.0
    """Times the square of the reading."""
    colour: float = 0.0
    persistence: float = 0.0
    """The correlation time of `colour`."""


class Errors(NamedTuple):
    """The samples as Gaussian ones. Other distributions take the Gaussian with the same score and information."""

    residuals: Floats
    variances: Floats
    misfit: Floats | float
    """What each sample's deviance has beyond residual² / variance, that depends on the fit."""
    constant: Floats | float
    """What it has beyond log(2π variance)."""


@dataclass(frozen=True)
class Noise:
    """Levels are variances."""

    scales: Scales
    white: Floats
    """Of each sensor, where the user gave none. For log-normal noise, that of the logarithm."""
    growth: Floats
    """Of each sensor, times `power`."""
    colour: Floats
    """Of each sensor's slow noise, a first-order Markov process."""
    persistence: Floats
    """Its correlation time."""
    filtered: Floats
    """1 where it is of the second order instead, as on a signal that was smoothed before it was saved."""
    process: Floats
    """q² of each state."""
    inputs: Floats
    """Of each sample of each input."""
    smoothness: Floats
    """The correlation time of what smoothing leaves of it, or 0 where the sensors cannot tell that from white."""
    slack: float
    """Kicks to every state over a usual link, in sizes. They are no part of the model, but a way to its optimum."""
    resolution: float
    """Roughly how far off a prediction of the next sample is, in sizes."""
    outliers: Mask
    power: Floats | float = 0.0
    """The square of each reading over its sensor's mean square."""
    free: tuple[Level, ...] = ()
    tolerated: float = 0.0
    """A slack too faint to be called process noise, without which a long chaotic record has no orbit to follow."""

    @classmethod
    def first_look(cls, model: Model, scales: Scales) -> "Noise":
        """White noise on the sensors, as the samples alone suggest it."""
        grid, system = model.grid, model.system
        signals = np.where(grid.follows("lognormal"), np.log(grid.cleaned), grid.cleaned)
        sizes = np.where(grid.follows("lognormal"), 1, scales.sensors)
        rough = np.array([screening.roughness(signal) for signal in signals.T])
        white = np.clip(np.where(np.isnan(rough), sizes / 10, rough), LEAST_NOISE * sizes, sizes / 2) ** 2
        unknown = (grid.seen & np.isnan(grid.deviations)).any(axis=0) & ~grid.follows("poisson")
        none = np.zeros(len(white))
        noise = cls(
            scales,
            white,
            growth=none,
            colour=none,
            persistence=none,
            filtered=none,
            process=np.zeros(len(system.states)),
            inputs=np.zeros(len(system.inputs)),
            smoothness=np.zeros(len(system.inputs)),
            slack=0.0,
            resolution=1.0,
            outliers=grid.spikes,
            free=tuple(Level("white", (sensor,)) for sensor in np.flatnonzero(unknown).tolist()),
        )
        return replace(noise, resolution=noise.relative(grid))

    def as_stated(self, model: Model) -> "Noise":
        """With the process noise, and the noise on inputs, that the user gave."""
        process = np.where(np.isnan(model.system.process_noise), self.process, model.system.process_noise**2)
        given = {name: level**2 for run in model.grid.recordings for name, level in run.noise.items()}
        inputs = [given.get(name, level) for name, level in zip(model.system.inputs, self.inputs, strict=True)]
        return replace(self, process=process, inputs=np.array(inputs))

    @property
    def stochastic(self) -> bool:
        """Whether the equations themselves are disturbed."""
        return bool(self.process.any() or self.inputs.any())

    @property
    def least_slack(self) -> float:
        rounding = np.spacing(np.abs(self.scales.centre)) / self.scales.states
        return float(max(LEAST_SLACK * self.resolution, 100 * rounding.max(), 1e-13, self.tolerated))

    @property
    def tight(self) -> bool:
        return self.slack < 2 * self.least_slack

    def entries(self, source: Source) -> list[int]:
        """Those that are estimated."""
        return [entry for level in self.free if level.source == source for entry in level.entries]

    @property
    def levels(self) -> dict[str, Any]:
        return {source: getattr(self, source) for source in get_args(Source)}

    def level(self, level: Level) -> float:
        return float(getattr(self, level.source)[list(level.entries)].max())

    def scaled(self, levels: tuple[Level, ...], factors: Floats) -> "Noise":
        changed = {level.source: getattr(self, level.source).copy() for level in levels}
        for level, factor in zip(levels, factors, strict=True):
            changed[level.source][list(level.entries)] *= factor
        return replace(self, **changed)

    def adding(self, level: Level, values: Floats | float) -> "Noise":
        """With `level` estimated, starting from `values`."""
        changed = getattr(self, level.source).copy()
        changed[list(level.entries)] = values
        return replace(self, **{level.source: changed}, free=tuple(dict.fromkeys([*self.free, level])))

    def removing(self, *levels: Level) -> "Noise":
        kept = tuple(level for level in self.free if level not in levels)
        return replace(self.scaled(levels, np.zeros(len(levels))), free=kept)

    def typical(self, grid: Grid) -> Floats:
        """The root mean square of each sensor's noise."""
        variances = self.errors(grid, grid.z).variances
        used = self.used(grid)
        mean = np.sum(np.broadcast_to(variances, used.shape), axis=0, where=used) / np.maximum(used.sum(axis=0), 1)
        return np.asarray(np.sqrt(np.where(mean > 0, mean, self.white) + self.colour))

    def by_sensor(self, grid: Grid) -> dict[str, SensorNoise]:
        """For those whose level is estimated. `growth` is then per square of the reading, and not per `power`."""
        used, power = self.used(grid), np.broadcast_to(self.power, grid.z.shape)
        squares = np.sum(grid.z**2, axis=0, where=used) - used.sum(axis=0) * self.typical(grid) ** 2
        growth = self.growth * np.sum(power, axis=0, where=used) / np.where(squares > 0, squares, np.inf)
        levels = np.column_stack([self.white, growth, self.colour, self.persistence]).tolist()
        return {grid.sensors[k]: SensorNoise(*levels[k]) for k in self.entries("white") + self.entries("growth")}

    def errors_of_means(self, grid: Grid) -> Floats:
        """The deviation that the noise of each sensor, less its slow part, leaves in a mean over a correlation time."""
        samples = np.maximum(round(grid.correlation_lag) * self.used(grid).mean(axis=0), 1)
        return np.asarray(np.sqrt((self.typical(grid) ** 2 - self.colour) / samples))

    def relative(self, grid: Grid) -> float:
        """One figure for the sensors' noise over their size."""
        return float(np.exp(np.log(self.typical(grid) / self.scales.sensors).mean()))

    def used(self, grid: Grid) -> Mask:
        return grid.seen & ~self.outliers

    def errors(self, grid: Grid, readings: Floats) -> Errors:
        z, counts, logs = grid.z, grid.follows("poisson"), grid.follows("lognormal")
        variances = np.broadcast_to(self.white + (self.growth * self.power if self.growth.any() else 0), z.shape)
        if grid.stated:
            variances = np.where(np.isnan(grid.deviations), variances, grid.deviations**2)
        floor = (LEAST_NOISE * np.where(logs, 1, self.scales.sensors)) ** 2
        residuals, variances = z - readings, variances + floor
        if not (counts.any() or logs.any()):
            return Errors(residuals, variances, 0.0, 0.0)
        mean = np.maximum(readings, FAINTEST * np.where(logs, z, 1))
        deviance = 2 * (xlogy(z, z / mean) - z + mean)
        saturated = 2 * (gammaln(z + 1) + z - xlogy(z, z))
        return Errors(
            np.where(logs, mean * np.log(z / mean) + mean - readings, residuals),
            np.where(logs, variances * mean**2, np.where(counts, mean, variances)),
            np.where(counts, deviance - (z - mean) ** 2 / mean, 0),
            np.where(logs, 2 * np.log(z / mean), np.where(counts, saturated - np.log(2 * np.pi * mean), 0)),
        )

    def kicks(self, grid: Grid) -> Floats:
        """The variance that the slack adds to each state over each link."""
        return np.outer(np.maximum(grid.dt / grid.usual_dt, 1e-3), (self.slack * self.scales.states) ** 2)

    def disturbance(self, linear: Linearisation) -> Floats:
        """Q of each link."""
        covariance = np.zeros_like(linear.transition)
        np.einsum("kii->ki", covariance)[:] = self.kicks(linear.model.grid)
        if self.stochastic:
            covariance += diffusion.from_states(linear, self.process, self.scales.states)
            covariance += diffusion.from_inputs(linear, self.inputs)
        return covariance
