"""What to do about a verdict that is not `ok`: the term to add, the state to measure, or the value to find out."""

from dataclasses import replace

from echolens.errors import listed
from echolens.inference.challenges import Term
from echolens.inference.estimation import Estimation
from echolens.inference.remedies import Suggestion, suggestions
from echolens.inference.terms.missing import Omission, omission
from echolens.steps.reconstruct.result import Reconstruction
from echolens.steps.reconstruct.verdict import MISLEADING

MOST_NAMED = 3
GROSS = 0.35  # in sizes over a correlation time: process noise that is worth a search for its cause


def advised(result: Reconstruction, found: Estimation, seed: int) -> Reconstruction:
    suspect = result.verdict == "ok" and _much_disturbed(found)
    if suspect and (missing := omission(found.fit.model, seed)) and missing.complete:
        cause = "The equations need much process noise, and would need none with more terms."
        return replace(result, verdict="poor_fit", warnings=(*result.warnings, f"{cause} {_missing(missing)}"))
    remedies = suggestions(found, result.unidentifiable) if result.unidentifiable else []
    advice = [_remedy(remedies)] if remedies else []
    if result.verdict == "poor_fit" and not _wrong_constant(found):
        missing = omission(found.fit.model, seed) or _tested(found)
        advice += [_missing(missing)] if missing.terms else []
    return replace(result, suggestions=tuple(remedies), warnings=(*result.warnings, *advice))


def _much_disturbed(found: Estimation) -> bool:
    """A hidden state can bend so far that a missing term looks like white process noise."""
    disturbed = found.fit.noise.entries("process")
    return bool(found.fit.model.hidden.any() and (found.intervals.misfit.typical[disturbed] > GROSS).any())


def _wrong_constant(found: Estimation) -> bool:
    """Whether a constant or a bound is to blame. For a gross misfit, one may be blamed in a missing term's place."""
    challenges = found.challenges
    blamed = challenges.binding[0] > 1 or any(getattr(t.what, "kind", "") == "constant" for t in challenges.tests[:1])
    return bool(blamed and found.intervals.misfit.typical.max() < MISLEADING)


def _tested(found: Estimation) -> Omission:
    """By the fit's own score tests."""
    challenges = found.challenges
    clear = [test.what for test in challenges.tests[:1] if test.statistic > 2 * challenges.threshold]
    return Omission([(what.state, f"a multiple of {what.formula}") for what in clear if isinstance(what, Term)], False)


def _missing(missing: Omission) -> str:
    (state, formula), *others = missing.terms
    text = f"The likeliest missing term is {formula}, in the equation for {state}."
    if others:
        text += f" Next come {listed(f'{formula} for {state}' for state, formula in others[: MOST_NAMED - 1])}."
    if missing.complete and len(others) < MOST_NAMED:
        return f"{text} Only noise is then left, and the step `discover` fits the new equations."
    return f"{text} The step `discover` searches in full."


def _remedy(remedies: list[Suggestion]) -> str:
    best = remedies[0]
    alike = [each for each in remedies if each.settles == best.settles][:MOST_NAMED]
    ways = [f"{'measure' if each.kind == 'sensor' else 'give the value of'} {each.name}" for each in alike]
    text = f"To settle {listed(best.settles)}: {', or '.join(ways)}."
    if best.kind == "sensor" or best.settles != (best.name,):
        text += f" With {best.name}, the largest deviation would be {100 * best.deviation:.2g}%."
    return text + f" That would leave {listed(best.leaves)} open." * bool(best.leaves)
