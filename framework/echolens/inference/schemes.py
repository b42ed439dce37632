"""Other ways of getting from one sample to the next that the data may prefer."""

from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import get_args

from echolens.dynamics.flow import Hold, Scheme
from echolens.inference.continuation import FIRST_STEPS, Stage, stage
from echolens.inference.likelihood import Solution
from echolens.inference.model import Model, likely_hold
from echolens.inference.optimisation import EARNED
from echolens.inference.unknowns import Diverged, Quantity


def holds(model: Model, index: int) -> list[Scheme]:
    """The other ways in which an input may run between its samples, unless the user has said."""
    name, scheme = model.system.inputs[index], model.scheme
    if scheme.literal or name not in model.driving or any(name in run.hold for run in model.grid.recordings):
        return []
    # A smooth curve through steps would overshoot them, and could only stand in for something else.
    stepwise = likely_hold(name, model.grid) == "previous"
    others = [hold for hold in get_args(Hold) if hold != scheme.holds[index] and not (stepwise and hold == "smooth")]
    return [replace(scheme, holds=(*scheme.holds[:index], hold, *scheme.holds[index + 1 :])) for hold in others]


def hold_price(model: Model, index: int) -> float:
    """In deviance, for leaving the way that the input's own samples suggest."""
    return EARNED * (model.scheme.holds[index] != likely_hold(model.system.inputs[index], model.grid))


def crude(model: Model) -> list[Scheme]:
    """One bare step from sample to sample, as simulations take."""
    scheme = model.scheme
    if scheme.method != "rk4" or scheme.literal:
        return []
    bare = replace(scheme, substeps=1, literal=True)
    return [bare] * (scheme.substeps > 1) + [replace(bare, method="euler")] * model.any_integrator


def mimicked(found: Stage, accurate: Scheme) -> bool:
    """Whether delays, or values past a bound, explain the data as well as this crude step does."""
    unknowns = found.model.unknowns
    unbounded = [replace(q, low=0 if q.low >= 0 else -inf, high=0 if q.high <= 0 else inf) for q in unknowns.quantities]
    model = replace(found.model, scheme=accurate, unknowns=replace(unknowns, quantities=tuple(unbounded)))
    signals = [*model.driving, *model.grid.sensors[1:]]
    if found.model.scheme.method == "euler" and (signals or model.unknowns != unknowns):
        delays = [Quantity("delay", name, 0.0, model.grid.usual_dt) for name in signals]
        model, point = model.corrected(found.point, delays)
        with suppress(Diverged):
            promised = Solution(model.linearise(point), found.solution.noise)
            if (
                promised.misfit(promised.best_step)
                > 2 * found.solution.misfit(found.solution.best_step) + model.freedom
            ):
                return False
            rival = stage(model, found.noise, point, FIRST_STEPS)
            return rival.deviance - rival.solution.occam < found.deviance - found.solution.occam + 2 * EARNED
    return False
