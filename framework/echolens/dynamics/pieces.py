"""Links cut at samples, delayed knots, switches and events, into pieces over which the equations are smooth."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Self, TypeAlias

import numpy as np

from echolens import limits
from echolens.arrays import Floats
from echolens.dynamics.crossings import crossings
from echolens.dynamics.integrators import Scheme
from echolens.dynamics.schedule import ROUNDING, Indices, Schedule, ranges
from echolens.formulas.syntax import Node
from echolens.interfaces.system import PhysicsResidual
from echolens.recording import Hold

Rows: TypeAlias = slice | Indices

MARGIN = 1e-9  # of a link: beyond the error in a switch's time, and too little to show in the result
SWITCHES_AT_ONCE = 2**22  # in all links together, which bounds the memory
NO_EVENT = -1


@dataclass(frozen=True)
class Pieces:
    """In the order in which they are crossed. Link k has the rows `first[k]` to `first[k + 1]`, and at least one."""

    table: Floats
    """A row holds the start, the length and the margin; the forcing at the start, middle and end; and, if the system
    has events, the factor on each state and the amount added to it. The length is NaN past the limit on switches."""
    first: Indices

    @property
    def whole(self) -> bool:
        """Whether no link is cut."""
        return len(self.table) == len(self.first) - 1

    def __getitem__(self, links: Rows) -> "Pieces":
        if self.whole:
            table = self.table[links]
            return Pieces(table, np.arange(len(table) + 1))
        counts = np.diff(self.first)[links]
        return Pieces(self.table[ranges(self.first[:-1][links], counts)[1]], np.append(0, np.cumsum(counts)))

    @cached_property
    def rounds(self) -> list[tuple[Rows, Floats]]:
        """The links that have a first, second, … piece, with those pieces."""
        if self.whole:
            return [(slice(None), self.table)]
        counts, links, rounds = np.diff(self.first), np.arange(len(self.first) - 1), list[tuple[Rows, Floats]]()
        while len(links := links[counts[links] > len(rounds)]):
            rounds.append((links, self.table[self.first[links] + len(rounds)]))
        return rounds


@dataclass(frozen=True)
class Links:
    """Link k leads from `start[k]` to `end[k]` in the run `run[k]`."""

    system: PhysicsResidual
    scheme: Scheme
    schedule: Schedule
    run: Indices
    start: Floats
    end: Floats

    def __getitem__(self, rows: Rows) -> Self:
        return replace(self, run=self.run[rows], start=self.start[rows], end=self.end[rows])

    def value(self, formula: Node, values: Floats, links: Rows = slice(None), t: Floats | None = None) -> Floats:
        """A formula of parameters, conditions and perhaps time, for some links."""
        words, scope = self.system.vocabulary, dict[str, Any](t=t)
        sources = words.sources(formula)
        for column, name in enumerate(self.system.defaults):
            if name in sources:
                scope[name] = values[column] if values.ndim == 1 else values[links, column]
        for name in sources.intersection(self.system.options.conditions):
            scope[name] = self.schedule.condition(name)[self.run[links]]
        return words.value(formula, scope)

    def taps(self, values: Floats) -> list[tuple[str, Hold, Floats, float]]:
        """The input, hold, delay in each link and offset behind each entry of the forcing, up to the conditions."""
        lags = [(name, self.value(lag, values)) for name, lag in self.system.vocabulary.delays.values()]
        found = []
        for name, lag in [*((name, np.zeros(())) for name in self.system.inputs), *lags]:
            hold, delay, offset = self.scheme.of_input(self.system.inputs.index(name))
            found.append((name, hold, np.broadcast_to(lag + delay, self.run.shape), offset))
        return found

    def cut(self, values: Floats, anchor: Floats | None = None) -> Pieces:
        """The pieces. Each event stays in the link where it falls at `anchor`, so that no difference sees it leave."""
        system, taps = self.system, self.taps(values)
        spans = _Spans(np.arange(len(self.run)), np.minimum(self.start, self.end), np.maximum(self.start, self.end))
        low, high, margin = spans.low, spans.high, None
        stepwise = self.scheme.literal or self.scheme.method == "euler"
        if system.time_switches and not stepwise:
            margin = MARGIN * (high - low) + 2 * ROUNDING * np.maximum(np.abs(low), np.abs(high))
            spans = self._at_switches(spans, values, margin)
        if taps or (stepwise and (high - low).max(initial=0) > 1.5 * self.schedule.shortest):
            spans = self._at_knots(spans, np.zeros(len(low)))
        for name, hold, delay, _ in taps:
            if delay.any():
                spans = self._at_knots(spans, delay, (name, hold))
        link, start, end, event = spans.link, spans.low, spans.high, np.full(len(spans.link), NO_EVENT)
        if system.state_events:
            link, start, end, event = self._at_events(spans, low, high, values, values if anchor is None else anchor)
        first = np.searchsorted(link, np.arange(len(low) + 1)) if len(link) > len(low) else np.arange(len(low) + 1)
        if (backwards := self.end < self.start).any():
            turned, rows = backwards[link], np.arange(len(link))
            rows = np.where(turned, first[link] + first[link + 1] - 1 - rows, rows)
            start, end, event = np.where(turned, end[rows], start), np.where(turned, start[rows], end), event[rows]
        length = self._lengths(link, start, end)
        inside = (
            np.zeros(len(link)) if margin is None else margin[link] / np.fmax(np.abs(length), 2 * margin[link] + 1e-300)
        )
        columns = [start, length, inside, *self._forcing(link, start, end, taps)]
        if system.state_events:
            columns += list(self._jumps(link, event, values))
        return Pieces(np.array(columns).T, first)

    def _at_switches(self, spans: "_Spans", values: Floats, margin: Floats) -> "_Spans":
        most = min(limits.SWITCHES, max(SWITCHES_AT_ONCE // max(len(self.run), 1), 8))
        crowded = np.zeros(len(self.run), bool)
        for switch in self.system.time_switches:
            link = spans.link

            def argument(formula: Node, link: Indices, span: Indices, t: Floats) -> Floats:
                return self.value(formula, values, link[span], t)

            room = most + 1 - np.bincount(link, minlength=len(crowded))
            inner = spans.low + margin[link], spans.high - margin[link]
            with np.errstate(all="ignore"):
                span, t = crossings(switch, partial(argument, switch.argument, link), *inner, link, room)
            crowded[link[span[np.isnan(t)]]] = True
            spans = spans.split(span[~np.isnan(t)], t[~np.isnan(t)])
        return replace(spans, high=np.where(crowded[spans.link], np.nan, spans.high))

    def _at_knots(self, spans: "_Spans", delay: Floats, of: tuple[str, Hold] | None = None) -> "_Spans":
        """Cut at the samples, `delay` later. Given an input, only at those where it is not constant."""
        delay = delay[spans.link]
        span, knot = self.schedule.between(
            self.run[spans.link], spans.low - delay, np.fmax(spans.high, spans.low) - delay
        )
        if of:
            bends = self.schedule.bends(*of, knot)
            span, knot = span[bends], knot[bends]
        return spans.split(span, self.schedule.knots[knot] + delay[span])

    def _at_events(
        self, spans: "_Spans", low: Floats, high: Floats, values: Floats, anchor: Floats
    ) -> tuple[Indices, Floats, Floats, Indices]:
        """The link, start, end and event of each piece. An event is a piece of no length."""
        opening = np.append(True, np.diff(spans.link) > 0)[: len(spans.link)]
        entries = [(spans.link, spans.low, np.where(opening, -np.inf, spans.low), np.full(len(opening), NO_EVENT))]
        for number, event in enumerate(self.system.state_events):
            for time in event.times:
                link, t = self._struck(time.tree, low, high, values, anchor)
                entries += [(link, t, t, np.full(len(link), mark)) for mark in (number, NO_EVENT)]
        link, start, place, events = map(np.concatenate, zip(*entries, strict=True))
        order = np.lexsort((events, events == NO_EVENT, place, link))
        link, start, events = link[order], start[order], events[order]
        end, closing = np.roll(start, -1), np.append(np.diff(link) > 0, True)[: len(link)]
        end[closing] = spans.high[np.roll(opening, -1)]
        kept = (end != start) | (events != NO_EVENT) | closing
        return link[kept], start[kept], end[kept], events[kept]

    def _struck(self, time: Node, low: Floats, high: Floats, values: Floats, anchor: Floats) -> tuple[Indices, Floats]:
        """The links in which an event at this time acts, and when."""
        t = self.value(time, anchor) + np.zeros(len(low))
        slack = ROUNDING * np.abs(t)
        link = np.flatnonzero((low - slack <= t) & (t < high - slack))
        moved = 0.0 if anchor is values else self.value(time, values, link) - t[link]
        return link, np.maximum(t[link], low[link]) + moved

    def _lengths(self, link: Indices, start: Floats, end: Floats) -> Floats:
        """Differences of large times carry rounding that the equations would notice, so even steps are made equal."""
        length, slack = end - start, ROUNDING * np.abs(self.schedule.knots[[0, -1]]).max()
        if slack < MARGIN * self.schedule.shortest:
            return length
        usual = self.schedule.mean_interval[self.run[link]]
        return np.where((np.abs(length - usual) <= slack / 2) & (length > usual / 2), usual, length)

    def _forcing(
        self, link: Indices, start: Floats, end: Floats, taps: list[tuple[str, Hold, Floats, float]]
    ) -> Floats:
        forcing = np.empty((3, len(self.system.forcing_names), len(link)))
        if forcing.size:
            run, t = self.run[link], np.stack([start, (start + end) / 2, end])
            undelayed = self.schedule.count(run, t[1]) + run if taps else run
            for column, (name, hold, delay, offset) in enumerate(taps):
                logged = t - delay[link] if delay.any() else t
                intervals = undelayed if logged is t else self.schedule.count(run, logged[1]) + run
                forcing[:, column] = self.schedule.along(name, hold, intervals, logged) + offset
            for column, name in enumerate(self.system.options.conditions, len(taps)):
                forcing[:, column] = self.schedule.condition(name)[run]
        return forcing.reshape(3 * forcing.shape[1], len(link))

    def _jumps(self, link: Indices, events: Indices, values: Floats) -> Floats:
        """Going backwards takes a dose away again, and cannot undo a reset."""
        kept, added = np.ones((len(self.system.states), len(link))), np.zeros((len(self.system.states), len(link)))
        for number, event in enumerate(self.system.state_events):
            rows = np.flatnonzero(events == number)
            backwards = self.end[link[rows]] < self.start[link[rows]]
            for state, formula in event.amounts.items():
                amount, reset = self.value(formula.tree, values, link[rows]), state in event.reset
                added[state, rows] = np.where(backwards, 0 if reset else -amount, amount)
                kept[state, rows] = backwards | (not reset)
        return np.concatenate([kept, added])


@dataclass(frozen=True)
class _Spans:
    """Pieces while they are being cut: each link's in order of time."""

    link: Indices
    low: Floats
    high: Floats

    def split(self, span: Indices, t: Floats) -> "_Spans":
        """With each `span` cut at its time `t`."""
        if not len(span):
            return self
        parent, low = np.append(np.arange(len(self.link)), span), np.append(self.low, t)
        order = np.lexsort((low, parent))
        parent, low = parent[order], low[order]
        high, last = np.roll(low, -1), np.append(np.diff(parent) > 0, True)
        high[last] = self.high
        kept = (high != low) | last
        return _Spans(self.link[parent[kept]], low[kept], high[kept])
