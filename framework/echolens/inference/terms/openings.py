"""Where a search starts: the given equations or none, with as much process noise as the record then needs."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import combinations_with_replacement, count, islice

from echolens.dynamics.equations import Equations
from echolens.errors import InputError
from echolens.inference.model import Model, Point
from echolens.inference.noise import Level, Noise
from echolens.inference.scales import Scales
from echolens.inference.search import Search
from echolens.inference.starts import flat
from echolens.inference.terms.evidence import Trial, fit, loosened, power, resolved
from echolens.inference.terms.hypothesis import Hypothesis, InterpretedModel
from echolens.inference.unknowns import Diverged
from echolens.recording import Recording

MOST_SKELETONS = 6
LONG = 1500  # nodes, from which it pays to compile the given equations


def skeletons(recordings: Sequence[Recording], hidden: int) -> Iterator[Equations]:
    """Equations with no terms, except that each hidden state starts out as the rate of change of another state."""
    measured, inputs, conditions = (
        list(dict.fromkeys(name for run in recordings for name in getattr(run, part)))
        for part in ("measured", "inputs", "conditions")
    )
    for name in (name for name in [*measured, *inputs] if name in ("t", "pi") or not name.isidentifier()):
        key = "measured" if name in measured else "inputs"
        raise InputError(f"An equation cannot mention {name!r}. Give it a short name, as in `{key}: {{x: {name!r}}}`.")
    names = list(islice((name for n in count(1) if (name := f"h{n}") not in [*measured, *inputs, *conditions]), hidden))
    for hosts in islice(combinations_with_replacement(measured, hidden), MOST_SKELETONS):
        links, last = {}, {name: name for name in measured}
        for host, name in zip(hosts, names, strict=True):
            links[last[host]], last[host] = name, name
        equations = dict.fromkeys([*measured, *names], "0") | links
        yield Equations(
            equations=equations, inputs=inputs, conditions=conditions, model_error=dict.fromkeys(links, 0.0) or "auto"
        )


def from_nothing(skeleton: Equations, model: Model) -> Iterator[Trial]:
    """With no terms the states are random walks, and the fit is the smoother that suits the samples best.

    What looks like a glitch may be a brief burst of the system's own, so if the search asks for more, those are kept.
    """
    model = InterpretedModel.like(model)
    with suppress(Diverged):
        plain = _settled(skeleton, model, *_flat(model))
        yield from [*_with_growth(plain), plain]
        if plain.solution.noise.outliers.any():
            whole = replace(model.grid, recordings=[run.replace(outliers="keep") for run in model.grid.recordings])
            yield from from_nothing(skeleton, replace(model, grid=whole))


def from_equations(given: Equations, model: Model, seed: int) -> Iterator[Trial]:
    """From the best trajectory that the given equations allow.

    A hidden state bends to take up whatever is missing, wherever that is. So if the search asks for more, each equation
    in turn is the only one in doubt.
    """
    found = Search.of(model if len(model.grid) > LONG else InterpretedModel.like(model), seed).best
    model, noise = InterpretedModel.like(found.model), resolved(found.noise.as_stated(found.model), found.model)
    with suppress(Diverged):
        start = noise if found.noise.tight else loosened(noise, model, found.noise.slack)
        yield _settled(given, model, start, found.point)
    noise, point = _flat(model)
    doubts, trials = [level for level in noise.free if level.source == "process"], []
    for level in doubts if model.hidden.any() and doubts[1:] else ():
        with suppress(Diverged):
            trials.append(_settled(given, model, noise.removing(*set(doubts) - {level}), point, held=True))
    yield from sorted(trials, key=lambda trial: trial.deviance)


def _flat(model: Model) -> tuple[Noise, Point]:
    point = flat(model, model.unknowns.guess)
    noise = resolved(Noise.first_look(model, Scales.of(model, point)).as_stated(model), model)
    return loosened(noise, model, 1 / model.grid.correlation_lag), point


def _settled(given: Equations, model: Model, noise: Noise, point: Point, held: bool = False) -> Trial:
    """Fitted twice, since the states' sizes are known only after the first time. Parameters may be `held`."""
    found = fit(Hypothesis(given), model, noise, point, held=held).solution
    noise = replace(found.noise, scales=found.noise.scales.at(found.model, found.point))
    return fit(Hypothesis(given), found.model, noise, found.point, held=held)


def _with_growth(plain: Trial) -> list[Trial]:
    """With noise in proportion to the signal, if that does better. The terms that are found first depend on it."""
    trial, noise = plain, plain.solution.noise
    for sensor in noise.entries("white"):
        noise = noise.adding(Level("growth", (sensor,)), noise.white[sensor])
    with suppress(Diverged):
        for _ in range(2):  # noise that grew with the first fit's bursts could otherwise replace them in the second
            near = trial.solution
            trial = fit(plain.hypothesis, near.model, replace(noise, power=power(near)), near.point)
            if trial.deviance > plain.deviance:
                return []
        return [trial]
    return []
