"""One run of the evidence rule, from recordings to a `LinearModel`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, permutations
from math import inf, pi
from typing import Any

import numpy as np
from scipy.linalg import expm

from echolens import Floats, Hold, InputError, LinearModel, Recording, StateSpace, Uncertainty, one_blas_thread
from echolens_plugins.identifiers.evidence import findings
from echolens_plugins.identifiers.evidence.criterion import ROUGHLY, Constraints
from echolens_plugins.identifiers.evidence.innovations.grid import EvenGrid
from echolens_plugins.identifiers.evidence.innovations.predictor import PredictionFit
from echolens_plugins.identifiers.evidence.innovations.regression import MOST_LAGS, LongRegression
from echolens_plugins.identifiers.evidence.innovations.selection import Selection, needed
from echolens_plugins.identifiers.evidence.innovations.starts import (
    from_projection,
    subspace,
    timed,
)
from echolens_plugins.identifiers.evidence.innovations.training import train
from echolens_plugins.identifiers.evidence.output_error import projection
from echolens_plugins.identifiers.evidence.output_error.network import Network
from echolens_plugins.identifiers.evidence.output_error.projection import Projection, project, retrain, reweighted
from echolens_plugins.identifiers.evidence.output_error.screening import Screen
from echolens_plugins.identifiers.evidence.output_error.search import HOPELESS, LONG, OrderSearch
from echolens_plugins.identifiers.evidence.output_error.wander import Wander, lasting, neighbours, steadied
from echolens_plugins.identifiers.evidence.plant import Plant, dispersion, free_response, is_harmonic, rings, straying
from echolens_plugins.identifiers.evidence.preparation import (
    USED_BAND,
    Finding,
    decimated,
    force_windowed,
    ring_down,
    step_tests,
    with_dropped_rows,
)
from echolens_plugins.identifiers.evidence.samples import FAINT, RESOLUTION, Mask, Samples

HOLDS: dict[str, Hold] = {"previous": "constant", "linear": "linear"}


@one_blas_thread()
def identify_by_evidence(
    recordings: Sequence[Recording], constraints: Constraints, delays: Mapping[str, float] | None = None
) -> LinearModel:
    """`delays` are those that the user has fixed, in units of time."""
    runs, blows = zip(*(force_windowed(with_dropped_rows(run)) for run in recordings), strict=True)
    if len(runs) == 1 and blows[0] and not delays and (model := _after_blow(runs[0], blows[0], constraints)):
        return model
    runs, at_rest, notes = step_tests(runs)
    constraints = _stated(runs[-1], constraints, delays or {}, at_rest)
    if not runs[0].inputs and len(runs) == 1 and (found := ring_down(runs[0])):
        model = QuickPath.of([found[0]], constraints).model([*notes, found[1]])
        if model.order:
            return model
    quick = QuickPath.of(runs, constraints, at_rest)
    random = not runs[0].inputs and quick.fit.noise.coloured and quick.fit.noise.variance > 1 / 2
    if random and (fewer := decimated(runs)):
        return replace(
            QuickPath.of(fewer[0], constraints).model([*notes, fewer[1]], USED_BAND * pi * 1.2), dt=runs[-1].dt
        )
    return quick.model(notes)


@dataclass(frozen=True, eq=False)
class QuickPath:
    """The best model with no disturbance in its states, and the way on from there."""

    runs: Sequence[Recording]
    constraints: Constraints
    search: OrderSearch
    fit: Projection

    @classmethod
    def of(cls, runs: Sequence[Recording], constraints: Constraints, at_rest: bool = False) -> "QuickPath":
        samples = Samples.of(runs, at_rest)

        def searched(constraints: Constraints) -> QuickPath:
            most = constraints.max_order if constraints.order is None else constraints.order
            search = OrderSearch(Screen(samples, constraints.drop_outliers), replace(constraints, max_order=most))
            return cls(runs, constraints, search, search.run())

        if at_rest or not len(samples.inputs.values):
            return searched(constraints)
        signals = np.vstack([samples.outputs.values, samples.inputs.values])
        runs_of = [signals[:, rows][:, :LONG] for rows, _ in samples.runs]
        regression = LongRegression.of(runs_of, len(samples.used), MOST_LAGS // 2)
        shared, opposed = regression.at_once()
        if not (opposed or regression.foretells_inputs()):
            return searched(constraints)
        # A sweep can be foretold too, and an accelerometer moves at once. Under feedback no direct path leaves
        # white noise, nor explains nearly all that is new in an output.
        smooth = regression.joint.covariance.diagonal()[len(samples.used) :].max() < FAINT
        if constraints.feedthrough is not False and (shared > 1 / 4 or not opposed or smooth):
            direct = searched(constraints)
            if not direct.fit.noise.coloured or (shared > 0.9 and any(map(rings, direct.fit.network.poles))):
                return direct
        return searched(replace(constraints, feedback=True))

    def model(self, notes: Sequence[Finding], band: float = pi) -> LinearModel:
        fit, dt = self.fit, self.runs[-1].dt
        if not self.conclusive():
            return self.by_prediction(notes, band)
        fit = reweighted(fit, fit.noise.plain_weighting(), ROUGHLY**4)
        system, deviations, start = free_response(fit, dt)
        told = [*findings.screened(self.search.screen, fit, self.runs[0]), *findings.drifting(self.runs[0], start[2])]
        return LinearModel.from_state_space(
            self.kept(fit.samples.used)[0],
            system,
            start=start,
            deviations=deviations,
            evidence=self.search.evidence,
            pruning=self.pruning(system.a * dt),
            findings=[*told, *([] if foretells(fit) else [findings.UNFORETOLD]), *notes],
        )

    def conclusive(self) -> bool:
        """Whether this is one ring-down of distinct, decaying modes in plain white noise."""
        fit, span = self.fit, self.fit.samples.span
        plain = not (fit.noise.unsteady or fit.noise.shared or fit.network.delays or len(self.runs) > 1)
        decaying = all(pole.real < 0 and pi - pole.imag > 1 / span - pole.real for pole in fit.network.poles)
        ordered = self.constraints.order in (None, fit.network.order)
        return plain and decaying and ordered and not self.disturbed(fit) and not any(True for _ in self.runners_up())

    def disturbed(self, fit: Projection) -> bool:
        """Whether there is any sign of an unrecorded force, down to noise that rings."""
        if _plainly_disturbed(fit):
            return True
        rows, clock = fit.samples.runs[0]
        residual = (fit.residual * fit.samples.used)[:, rows][:, :LONG]
        clock, precision = type(clock)(clock.t[:LONG]), fit.noise.plain_weighting().scale ** 2
        precision /= precision.max()
        for pole, shape in fit.shapes:  # the score test for K, less what fitting the pole took from it
            row = (shape / shape[np.abs(shape).argmax()]).real * precision @ residual
            echo, lifetime = clock.forced(pole, row, "constant").real, 1 / (abs(pole.real) * len(row) + 1)
            if row @ echo > (2.5 - 2 * lifetime**0.5) * row.std() * np.linalg.norm(echo) > RESOLUTION**0.5:
                return True
        return False

    def runners_up(self) -> Iterator[Network]:
        """Networks that Akaike's criterion prefers, or whose evidence is not far behind, best first.

        The criterion serves for one more lag, which would move a gain or another lag, and hardly a free oscillation.
        """
        fit, samples, evidence = self.fit, self.fit.samples, self.search.evidence
        reals = [pole for pole in fit.network.poles if not pole.imag]
        for order in sorted(evidence.keys() - {fit.network.order}, key=evidence.__getitem__):
            network, behind = self.search.networks[order], evidence[order] - fit.score
            gap = projection.charge(network, samples) - projection.charge(fit.network, samples)
            lag = sum(not pole.imag for pole in network.poles) > len(reals)
            if lag and order == fit.network.order + 1 and (reals or network.delays):
                close = gap - behind > needed(network.weights(samples) - fit.network.weights(samples))
            else:
                close = behind < max(gap / 4, -gap / 2)
            if close:
                yield network
        if not (fit.network.drift or fit.network.delays) and any(lasting(pole, samples.span) for pole in reals):
            drifting = project(samples, replace(fit.network, drift=True), fit.weighting)
            if drifting.chi_square(fit.loss) + drifting.step(0)[1] > needed(len(samples.used)):
                yield drifting.network

    @np.errstate(over="ignore", invalid="ignore")  # a trial that overflows has an infinite deviance
    def by_prediction(self, notes: Sequence[Finding], band: float) -> LinearModel:
        fit, wanders, best, selection = self.explained()
        dt, last, grid = self.runs[-1].dt, self.runs[-1], best.grid
        plant = Plant.of(best, dt, self.constraints, wanders, band)
        rivals = [Plant.of(rival, dt, self.constraints, wanders, band) for rival in selection.rivals(best)]
        weighted = grid.groups[0][1][grid.cells] > 0 if grid.disturbed else fit.samples.used
        past_lead = np.concatenate([clock.t >= grid.lead for clock in grid.samples.clocks])[grid.cells]
        used = grid.samples.used[:, grid.cells] & weighted & past_lead & self.search.screen.samples.used
        starts, filtered = plant.runs([rows for rows, _ in fit.samples.runs], np.asarray(used.any(axis=0)))
        system, deviations = plant.realisation
        spread = dispersion(best)
        widening = spread * (1 if grid.disturbed else _colour_at(fit, system.eigen[0] * dt))
        deviations = Uncertainty(*(part * widening for part in deviations))
        shaken = best.form.fitted.k.any()
        return LinearModel.from_runs(
            self.kept(used),
            system,
            starts=starts,
            deviations=straying(system, deviations, [(wander.pole / dt, wander.reach / dt) for wander in wanders]),
            rivals=[rival.as_rival for rival in rivals],
            disturbance=plant.disturbance(),
            filtered=filtered if shaken or not plant.states.all() else (),
            evidence=self.evidence(plant, selection),
            pruning=self.pruning(system.a * dt),
            findings=[
                *findings.Diagnosis(plant, last, self.constraints, wanders, rivals).findings(),
                *([] if last.inputs or wanders or shaken or foretells(fit) else [findings.UNFORETOLD]),
                *findings.screened(self.search.screen, fit, last, grid.outliers),
                *findings.drifting(last, starts[-1][2]),
                *findings.differing(spread),
                *notes,
            ],
        )

    def explained(self) -> tuple[Projection, list[Wander], PredictionFit, Selection]:
        """A cluster of modes is one that wanders, or one that a random force shakes, as the evidence has it."""
        (steady, wanders), screen = steadied(self.fit), self.search.screen
        if not wanders or np.mean(steady.residual**2, where=steady.samples.used) > HOPELESS:  # too much for mere bends
            # A mode that only spells the colour of the noise leaves none, but the runner-up without it does.
            smaller = (retrain(self.fit, n) for n in self.runners_up() if n.order < self.fit.network.order)
            disturbed = self.disturbed(self.fit) or any(fit.noise.coloured for fit in smaller)
            grid = EvenGrid.of(self.fit, screen, disturbed, self.constraints.feedback)
            return self.fit, [], *self.selected(grid, self.starts(grid))
        best, selection = self.selected(EvenGrid.of(self.fit, screen, True), [])
        if best.score < steady.score:
            return self.fit, [], best, selection
        # Beside a mode that wanders, what is left is no random disturbance, and a search would only chase it.
        grid = EvenGrid.of(steady, screen, False)
        selection = Selection(grid, self.constraints, bool(self.constraints.stable))
        best = selection.steadied(selection.trained(from_projection(steady, grid, self.constraints)))
        return steady, wanders, train(best, selection.stable, tolerance=ROUGHLY**2), selection

    def starts(self, grid: EvenGrid) -> list[Projection]:
        """The networks to go on from. An empty one is no start, nor is one whose modes only spell a loop's load."""
        fit = self.fit
        suspect = self.constraints.feedback and grid.disturbed and any(map(rings, fit.network.poles))
        if (suspect and not foretells(fit, 0)) or (grid.disturbed and not fit.network.order and not fit.network.delays):
            return []
        return [fit, *(retrain(fit, network) for network in islice(self.runners_up(), 0 if fit.noise.coloured else 2))]

    def selected(self, grid: EvenGrid, projections: Sequence[Projection]) -> tuple[PredictionFit, Selection]:
        """The best form near these `projections` or the subspace models. A long record's opening chooses it."""
        constraints = self.constraints
        opening = grid.first(2 * LONG) if len(grid.samples) > 3 * LONG and len(self.runs) == 1 else grid
        if np.vstack([opening.samples.outputs.values, opening.samples.inputs.values]).var(axis=1).min() < 1 / 4:
            opening = grid
        selection = Selection(opening, constraints, bool(constraints.stable))
        starts = [from_projection(each, opening, constraints) for each in projections]
        if grid.disturbed and (not projections or _plainly_disturbed(self.fit)):
            networks, least = [self.fit.network], int(constraints.feedback)
            if self.fit.noise.variance > 1 / 2 and max(self.fit.network.delays, default=0) > 1:  # a mere guess
                networks.append(replace(self.fit.network, delays=(least,) * len(constraints.delays)))
            for network in networks:
                starts += subspace(opening, timed(opening, network, constraints), 2 * constraints.max_order)
        # A projection's own score allows for the colour of its noise, which its form has yet to be given.
        promise = projections[0].score * opening.count / grid.count if projections else inf
        best = selection.best_from(starts or [from_projection(self.fit, opening, constraints)], promise)
        best = best if opening is grid else PredictionFit(grid, best.form)
        return train(best, selection.stable, tolerance=ROUGHLY**2), selection

    def evidence(self, plant: Plant, selection: Selection) -> dict[int, float]:
        """By order, the score of the best model that was tried, above that of the best of all."""
        quick = {} if plant.fit.grid.disturbed else self.search.evidence
        evidence = {order: score - self.fit.score for order, score in quick.items()}
        lowest = min(map(selection.score, selection.fits))
        for trial in sorted((trial for trial in selection.fits if trial.score < inf), key=lambda trial: -trial.score):
            free = len(trial.form.signs) - int(np.count_nonzero(~plant.states))
            order = trial.form.fitted.b.any(axis=1).sum() if self.runs[-1].inputs else max(free, 0)
            evidence[int(order)] = trial.score - lowest
        return evidence

    def kept(self, used: Mask) -> list[Recording]:
        """The runs, with the samples that were left out marked as missing."""
        kept = []
        for run, (rows, _) in zip(self.runs, self.fit.samples.runs, strict=True):
            samples = dict(zip(run.measured, np.where(used[:, rows], list(run.measured.values()), np.nan), strict=True))
            kept.append(run if used[:, rows].all() else run.replace(measured=samples, noise=run.noise))
        return kept

    def pruning(self, rates: Floats) -> tuple[Floats, Floats]:
        """The transition matrices of the largest network that was grown, and of the model."""
        largest = self.search.networks[max(self.search.networks)]
        grown = np.zeros((largest.order,) * 2)
        for section in largest.sections:
            grown[section.states, section.states] = section.coupling + section.sigma * np.eye(len(section.coupling))
        return expm(grown), expm(rates)


def foretells(fit: Projection, slack: float = findings.MISLEADING) -> bool:
    """Enough modes can spell any short record, as a Fourier series does. Only true ones foretell its end."""
    samples = fit.samples
    late = samples.used & np.concatenate([clock.t > (1 - findings.HELD_OUT) * clock.t[-1] for clock in samples.clocks])
    early = replace(samples, used=samples.used & ~late)
    if fit.network.order < 3 or not late.any() or early.used.sum(axis=1).min() <= 3 * fit.network.order:
        return True
    trial = projection.train(project(early, fit.network, fit.weighting))
    return bool(np.mean(trial.residual[late] ** 2) < 2 * np.mean(fit.residual[late] ** 2) + slack)


def _plainly_disturbed(fit: Projection) -> bool:
    """Whether the residual has colour, or lasting modes may be spelling a force, so that other poles must be sought."""
    poles, span = fit.network.poles, fit.samples.span
    slow = [pole for pole in poles if lasting(pole, span)]
    clustered = any(neighbours(pole, other, span) for pole in slow for other in poles if other is not pole)
    harmonic = any(is_harmonic(*pair, span) for pair in permutations(slow, 2))
    return bool(fit.noise.coloured or clustered or harmonic or (fit.network.delays and slow))


def _after_blow(run: Recording, blow: slice, constraints: Constraints) -> LinearModel | None:
    """The poles of the ring-down, with the gains by which the blow would cause it from rest.

    That is for a record that opens during the blow, and for a mode that wanders, which only a free response shows.
    """
    ring = run.take(slice(blow.stop, None)).replace(inputs={})
    if not all(np.nanstd(y) > 0 for y in ring.measured.values()):
        return None
    quick = QuickPath.of([ring], _stated(ring, constraints, {}, False))
    if (blow.start and not steadied(quick.fit)[1]) or (free := quick.model([])).verdict != "ok" or not free.order:
        return None
    struck, (name, u), a, c = run.take(slice(blow.start, None)), *run.inputs.items(), free.system.a, free.system.c
    rows, force = blow.stop - blow.start, u[None, blow.start :] - np.nanmedian(u)
    pushed = (StateSpace(a=a, b=b[:, None], c=c) for b in np.eye(free.order))
    reached = [
        each.respond(struck.t[: rows + 1], np.nan_to_num(force[:, : rows + 1]), 0 * a[0]).state(-1) for each in pushed
    ]
    system = StateSpace(a=a, b=np.linalg.lstsq(np.transpose(reached), free.ends.initial)[0][:, None], c=c)
    measured = {name: np.append(np.full(rows, np.nan), y) for name, y in free.measured.items()}
    note = "The poles come from the ring-down, and the gains, which have no intervals, from the blow before it."
    return LinearModel.from_state_space(
        struck.replace(measured=measured, inputs={name: force[0]}),
        system,
        deviations=Uncertainty.of(system, free.deviations.a)._replace(c=free.deviations.c),
        evidence=free.evidence,
        pruning=free.pruning,
        findings=[("ok", warning) for warning in (*free.warnings, note)],
    )


def _colour_at(fit: Projection, poles: Any) -> float:
    """By how much the colour of the residual, at its worst near these poles, widens an interval."""
    ratios = [
        noise.colour.variance
        / noise.variance
        / np.abs(np.polyval(noise.colour.polynomial, np.exp(1j * poles.imag))) ** 2
        for noise in fit.noise.channels
    ]
    return float(np.max(ratios, initial=1) ** 0.5)


def _stated(run: Recording, constraints: Constraints, delays: Mapping[str, float], at_rest: bool) -> Constraints:
    """With what the recording says of its inputs and outliers."""
    holds = {run.hold.get(name) for name in run.inputs} - {None}
    if len(holds) > 1 or not holds <= HOLDS.keys():
        raise InputError("A linear model has one `hold` for all its inputs. Make it `previous` or `linear`.", ("hold",))
    return replace(
        constraints,
        delays=tuple(delays[name] / run.dt if name in delays else None for name in run.inputs),
        hold=HOLDS[str(holds.pop())] if holds else "constant" if at_rest else None,
        input_noise=tuple(map(run.noise.get, run.inputs)),
        drop_outliers=run.outliers == "drop",
    )
