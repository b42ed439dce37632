"""What the report of a reconstruction says in words: the equations, and what was found besides the estimates."""

from collections.abc import Iterator, Mapping, Sequence
from inspect import getdoc
from itertools import groupby
from typing import Any

from echolens.charts import Listing
from echolens.interfaces.system import PhysicsResidual

MOST_ROWS = 60


def equations(system: PhysicsResidual) -> Listing:
    """As the experiment gave them, with the known constants."""
    groups = groupby(_equation_rows(system), key=lambda row: row[0])
    return _cut("", [("" if n else label, text) for _, rows in groups for n, (label, text) in enumerate(rows)])


def _equation_rows(system: PhysicsResidual) -> Iterator[tuple[str, str]]:
    options = system.options
    if formulas := getattr(options, "equations", None):
        yield from (("dynamics", f"d{name}/dt = {text}") for name, text in formulas.items())
        yield from (("where", f"{name} = {text}") for name, text in options.define.items())
    else:
        yield type(system).__name__, " ".join((getdoc(type(system)) or "").split())
        yield "states", ", ".join(system.states)
    yield from (("sensor", f"{name} = {text}") for name, text in options.sensors.items())
    yield from (("derived", f"{name} = {text}") for name, text in options.derived.items())
    if start := {name: value for name, value in options.initial.items() if name not in system.initial_guesses}:
        yield "start" + (f" at t = {options.start_time:g}" if options.start_time is not None else ""), _pairs(start)
    for event in options.events:
        changes = event.model_dump(exclude_defaults=True)
        times = changes.pop("at")
        when = ", ".join(map(_text, times if isinstance(times, list) else [times]))
        yield "event", f"at t = {when}: " + "; ".join(f"{action} {_pairs(each)}" for action, each in changes.items())
    if known := {name: value for name, value in system.values.items() if name not in system.unknowns}:
        yield "known", _pairs(known)


def corrections(found: Sequence[Any]) -> list[Listing]:
    rows = [(each.kind, each.signal, str(each.estimate)) for each in found]
    return [_cut("", rows, ("kind", "signal", "estimate"))] if rows else []


def rivals(best: Mapping[str, float], log_likelihood: float, found: Sequence[Any]) -> list[Listing]:
    if not found:
        return []
    rows = [("estimate", best, log_likelihood), *(("rival", r.parameters, r.log_likelihood) for r in found)]
    table = [(label, f"{score:.2f}", *(_text(values.get(name)) for name in best)) for label, values, score in rows]
    return [_cut("", table, ("", "log-likelihood", *best))]


def per_run(labels: Sequence[str], estimates: Mapping[str, Sequence[Any]]) -> list[Listing]:
    rows = [(label, *map(str, row)) for label, *row in zip(labels, *estimates.values(), strict=True)]
    return [_cut("", rows, ("run", *estimates))] if estimates else []


def _cut(title: str, rows: Sequence[Sequence[str]], header: Sequence[str] = ()) -> Listing:
    more = [(f"and {len(rows) - MOST_ROWS:,} more",)] * (len(rows) > MOST_ROWS)
    return Listing(title, [*rows[:MOST_ROWS], *more], header)


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {_text(value)}" for name, value in values.items())


def _text(value: Any) -> str:
    return f"{value:.6g}" if isinstance(value, float) else str(value)
