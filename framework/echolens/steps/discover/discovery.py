"""`discover` from end to end: check the problem, search from each opening, fit the best set in full, and judge it."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from echolens.dynamics.equations import Equations
from echolens.dynamics.transcription import as_equations
from echolens.errors import InputError
from echolens.inference.challenges import Challenges, Term
from echolens.inference.estimation import Estimation
from echolens.inference.grid import Grid
from echolens.inference.intervals import Intervals
from echolens.inference.likelihood import RADIUS
from echolens.inference.misfit import Misfit, Spectrum
from echolens.inference.optimisation import Fit, maximise
from echolens.inference.screening import Mask
from echolens.inference.terms import openings
from echolens.inference.terms.candidates import DEGREE
from echolens.inference.terms.evidence import Trial
from echolens.inference.terms.mixing import unmix
from echolens.inference.terms.proposals import Proposals
from echolens.inference.terms.search import TermSearch
from echolens.inference.unknowns import Diverged
from echolens.interfaces.system import PhysicsResidual
from echolens.precision import float64
from echolens.recording import Recording
from echolens.results import Estimate, worst
from echolens.steps.discover import verdict, writing
from echolens.steps.discover.options import DiscoverOptions
from echolens.steps.discover.records import readable
from echolens.steps.discover.result import Discovery, FoundTerm
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.trajectory import posed, reconstruction
from echolens.steps.reconstruct.verdict import Finding
from echolens.threads import one_blas_thread

MOST_ROWS, MOST_NUMBERS = 25_000, 3e7  # that the search reads, and that the columns of all candidates then hold


def discover(
    recording: Recording | Sequence[Recording],
    system: PhysicsResidual | None = None,
    *,
    terms: Sequence[str] = (),
    hidden: int = 0,
    degree: int = DEGREE,
    seed: int = 0,
) -> Discovery:
    """The terms that `system` lacks or does not need or, with no system, the whole equations of the measured signals.

    `terms` are your own candidates, and `hidden` is the number of states to add where there is no system.
    """
    recordings = list(recording) if isinstance(recording, Sequence) else [recording]
    if not recordings or not all(isinstance(run, Recording) for run in recordings):
        raise InputError("Give a Recording, or a list of them: echolens.Recording(t, measured={name: values}).")
    if not isinstance(system, PhysicsResidual | None):
        raise InputError('Give a system such as echolens.Equations(...) or echolens.create("system", NAME), or none.')
    settings = {"terms": terms if isinstance(terms, str) else list(terms), "hidden": hidden, "degree": degree}
    return find(recordings, system, DiscoverOptions.parse(settings), seed)


@float64
@one_blas_thread()
@np.errstate(all="ignore")  # every trial is checked
def find(
    recordings: Sequence[Recording], system: PhysicsResidual | None, options: DiscoverOptions, seed: int
) -> Discovery:
    if system is None:
        systems = list(openings.skeletons(recordings, options.hidden))
    else:
        options.check(system)
        systems = [as_equations(system, {name for run in recordings for name in run.inputs})]
    count = options.count(systems[0])
    for run in recordings:
        systems[0].check_signals(list(run.measured), list(run.inputs))
    recordings, notes = readable(recordings, min(MOST_ROWS, int(MOST_NUMBERS / count / len(systems[0].states))))
    starts = _openings(recordings, systems, given=system is not None, seed=seed)
    try:
        search = TermSearch.best_of(starts, options.degree, options.factors)
    except Diverged:
        fix = "Check the columns, the unit of time and any guesses."
        raise InputError(f"No trajectory can be fitted to this record. {fix}") from None
    faint = search.refine()
    if system is None:  # a system says what its hidden states are
        unmix(search)
    fit = _in_full(search.best, *posed(recordings, search.best.hypothesis.given, None)[1:])
    fit = replace(fit, recordings=tuple(recordings), time_unit=recordings[0].time_unit)
    return _discovery(search, fit, faint, notes, links=system is None)


def _openings(recordings: Sequence[Recording], systems: list[Equations], given: bool, seed: int) -> Iterator[Trial]:
    for system in systems:
        model = posed(recordings, system, None)[0]
        yield from openings.from_equations(system, model, seed) if given else openings.from_nothing(system, model)


def _in_full(best: Trial, grid: Grid, kept: Mask) -> Reconstruction:
    """As `reconstruct` would give it, from the optimum that the search has."""
    solution = replace(best.solution, radius=RADIUS)
    fit = Fit(solution, (), *solution.normal, 0 * best.step)
    with suppress(Diverged):
        fit = maximise(solution, steps=5)
    # Equations that are known to be incomplete would fail every test.
    challenges = Challenges.of(fit) if best.exact else Challenges(fit, Spectrum.of(fit.solution), [])
    intervals = Intervals(challenges, Misfit.of(fit.solution))
    return reconstruction(Estimation(intervals, [], [], converged=True), grid, kept)


def _discovery(
    search: TermSearch, fit: Reconstruction, left_out: Sequence[Term], notes: list[str], links: bool
) -> Discovery:
    hypothesis, rivals = search.best.hypothesis, verdict.rivals(search)
    settings, given = hypothesis.settings, hypothesis.given
    guesses = {name: settings["parameters"][name] | {"guess": found.value} for name, found in fit.parameters.items()}
    initial = {state: {"guess": float(y[0])} for state, y in fit.states.items()} | settings.get("initial", {})
    proposals = Proposals.of(search.best, search.library, causal=True)
    terms = list(_terms(proposals, fit))
    if links:
        terms += [
            FoundTerm(state, given.derivatives[state].text, Estimate(1.0, 1.0, 1.0), None) for state in search.held
        ]
    faint = [(term.state, term.formula.replace("{k}", "k")) for term in left_out]
    findings = [
        *verdict.findings(search.best, rivals, faint, proposals.stand_ins(search.held)),
        *(Finding("ok", note) for note in notes),
    ]
    if all(finding.verdict == "ok" for finding in findings):
        findings += [Finding(fit.verdict, warning) for warning in fit.warnings]
    return Discovery(
        equations=writing.equations(hypothesis, fit.values),
        terms=tuple(terms),
        unneeded=tuple((each.state, each.formula) for each in sorted(hypothesis.struck)),
        faint=tuple(faint),
        rivals=tuple(rivals),
        system=Equations(**settings | {"parameters": settings["parameters"] | guesses, "initial": initial}),
        fit=fit,
        candidates=len(search.library),
        verdict=worst(finding.verdict for finding in findings),
        warnings=tuple(finding.message for finding in findings),
    )


def _terms(proposals: Proposals, fit: Reconstruction) -> Iterator[FoundTerm]:
    """Strongest first."""
    hypothesis, gains = proposals.hypothesis, proposals.gains()
    for term in sorted(gains, key=gains.__getitem__, reverse=True):
        coefficient, knee = hypothesis.names[term]
        formula = hypothesis.added[term].candidate.at(f"{fit.values.get(knee, 0):.{writing.DIGITS}g}")
        yield FoundTerm(term.state, formula, fit.parameters[coefficient], gains[term])
