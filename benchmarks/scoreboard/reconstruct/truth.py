"""What a system really did, from its formulas run as Python and integrated by SciPy. Nothing here uses echolens."""

import math
import re
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.random import Generator
from scipy.integrate import ODEintWarning, odeint

from benchmarks.scoreboard.reconstruct.models import Model

Signals: TypeAlias = dict[str, np.ndarray]

TOLERANCE = 1e-11
STEPS_A_PACE, FEWEST_STEPS_A_SAMPLE = 60, 6  # under random forces
FUNCTIONS = ("sin", "cos", "tanh", "exp", "sqrt")


class Unsuitable(Exception):
    """This draw diverged, or does not show what its kind is about. Draw again."""


class Drive(NamedTuple):
    """An input that is held or runs straight between its knots, and keeps its end values beyond them."""

    knots: np.ndarray
    levels: np.ndarray
    held: bool

    def __call__(self, t: Any) -> Any:
        if self.held:
            return self.levels[np.maximum(np.searchsorted(self.knots, t, "right") - 1, 0)]
        return np.interp(t, self.knots, self.levels)

    def piece(self, begin: float, end: float) -> Callable[[float], float]:
        """The input by the time since `begin`, where no knot lies between the two times."""
        first, last = map(float, self([(begin + end) / 2] * 2 if self.held else [begin, end]))
        slope = (last - first) / float(end - begin)
        return lambda since: first + slope * since


class Waves(NamedTuple):
    """A smooth input, which its samples describe only nearly. Before time zero it has its first value."""

    mean: float
    amplitude: float
    tones: list[tuple[float, float]]
    """Each angular frequency, with its phase."""
    knots: tuple[float] = (0.0,)

    def __call__(self, t: Any) -> Any:
        return self.mean + self.amplitude * sum(np.sin(omega * np.maximum(t, 0) + phase) for omega, phase in self.tones)

    def piece(self, begin: float, end: float) -> Callable[[float], float]:
        tones = [(omega * bool(begin + end > 0), phase + omega * max(float(begin), 0)) for omega, phase in self.tones]
        return lambda since: self.mean + self.amplitude * sum(math.sin(omega * since + phase) for omega, phase in tones)


@dataclass(frozen=True)
class Run:
    """One experiment as it really was. It starts at time zero."""

    model: Model
    values: dict[str, float]
    """Parameters, conditions, and each state's start. Inputs act late by `dead`, if that is among them."""
    t: np.ndarray
    drives: dict[str, Drive | Waves] = field(default_factory=dict)
    switches: tuple[str, ...] = ()
    """The values that are times at which a `step` switches."""
    doses: tuple[str, ...] = ()
    """The values that are times at which `dose` is added to the first state."""

    @cached_property
    def states(self) -> Signals:
        return self.at(self.t)

    def at(self, times: np.ndarray, tolerance: float = TOLERANCE) -> Signals:
        """The states at sorted times, integrated in pieces within which the equations are smooth."""
        dead, doses = self.values.get("dead", 0.0), [self.values[name] for name in self.doses]
        knots = [knot + dead for drive in self.drives.values() for knot in drive.knots]
        edges = np.unique(np.clip([0, times[-1], *knots, *doses, *map(self.values.get, self.switches)], 0, times[-1]))
        y = np.array([self.values[state] for state in self.model.equations], float)
        found, floor = np.tile(y, (len(times), 1)), 1e-4 * tolerance * (np.abs(y).max() or 1)
        for begin, end in pairwise(edges):
            y[0] += self.values["dose"] if begin in doses else 0
            rows = slice(*np.searchsorted(times, [begin, end], "right"))
            inputs = [drive.piece(begin - dead, end - dead) for drive in self.drives.values()]
            piece = partial(self._slopes, begin, (begin + end) / 2, inputs)
            path = _integrated(piece, y, np.r_[begin, times[rows], end] - begin, tolerance, floor)
            found[rows], y = path[1:-1], path[-1]
        return dict(zip(self.model.equations, found.T, strict=True))

    def forced(
        self, rng: Generator, levels: dict[str, float], control: Callable[[int, Signals], float] | None = None
    ) -> Signals:
        """The states under white noise of these levels per √time, held over each fine Runge-Kutta step.

        `control` sets the only input at each sample, from the sample's number and the states.
        """
        names = list(self.model.equations)
        path, size = [np.array([self.values[name] for name in names], float)], [levels.get(n, 0) for n in names]
        for row, (begin, end) in enumerate(pairwise(self.t)):
            y, inputs = path[-1], [drive.piece(begin, end) for drive in self.drives.values()]
            if control:
                setting = float(control(row, dict(zip(names, y, strict=True))))
                inputs = [lambda _, setting=setting: setting]
            steps = max(FEWEST_STEPS_A_SAMPLE, math.ceil(STEPS_A_PACE * (end - begin) / self.model.pace))
            slopes, h = partial(self._slopes, begin, begin, inputs), (end - begin) / steps
            for step, force in enumerate(rng.standard_normal((steps, len(y))) * size / math.sqrt(h)):
                k1 = force + slopes(y, step * h)
                k2 = force + slopes(y + h / 2 * k1, (step + 0.5) * h)
                k3 = force + slopes(y + h / 2 * k2, (step + 0.5) * h)
                y = y + h / 6 * (k1 + 2 * (k2 + k3) + force + slopes(y + h * k3, (step + 1) * h))
                if not np.abs(y).max() < 1e12:
                    raise Unsuitable
            path.append(y)
        return dict(zip(names, np.transpose(path), strict=True))

    def read(self, measured: Sequence[str], states: Signals) -> Signals:
        """What perfect sensors show at the samples."""
        inputs = {name: drive(self.t) for name, drive in self.drives.items()}
        scope = self._scope(np) | inputs | states
        return {name: eval(self.model.sensors.get(name, name), scope) for name in measured}

    def _scope(self, library: Any) -> dict[str, Any]:
        tables = {name: partial(np.interp, xp=table["x"], fp=table["y"]) for name, table in self.model.tables.items()}
        values = {name: float(value) for name, value in self.values.items()}
        return {name: getattr(library, name) for name in FUNCTIONS} | tables | values

    @cached_property
    def _slopes(self) -> Callable[..., list[float]]:
        """Each `step` is judged at the middle of the piece, so that the piece's ends do not see it switch."""
        body = [
            f"{', '.join(self.model.equations)}, = _y.tolist()",
            "t = _begin + _since",
            *(f"{name} = _inputs[{k}](_since)" for k, name in enumerate(self.model.inputs)),
            *(f"{name} = {text}" for name, text in self.model.define.items()),
            f"return [{', '.join(self.model.equations.values())}]",
        ]
        source = "\n ".join(["def slopes(_begin, _middle, _inputs, _y, _since):", *body])
        source = re.sub(r"step\((.*?)\)", lambda step: "({} >= 0)".format(re.sub(r"\bt\b", "_middle", step[1])), source)
        exec(source, scope := self._scope(math))
        return scope["slopes"]


def _integrated(slopes: Callable, y: np.ndarray, times: np.ndarray, tolerance: float, floor: float) -> np.ndarray:
    with warnings.catch_warnings():
        warnings.simplefilter("error", ODEintWarning)
        try:
            path = odeint(slopes, y, times, rtol=tolerance, atol=floor, mxstep=100_000)
        except (ODEintWarning, ArithmeticError, TypeError, ValueError):  # TypeError: a power became complex
            raise Unsuitable from None
    if not np.isfinite(path).all():
        raise Unsuitable
    return path
