"""Whether a trained network can be trusted."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.signal import periodogram

from echolens import Autoregression, Floats, Recording, Verdict, nonlinear_share
from echolens_plugins.identifiers.nonlinear.coverage import Coverage
from echolens_plugins.identifiers.nonlinear.fitting import TrainedNetworks
from echolens_plugins.identifiers.nonlinear.stretches import signals

MISLEADING = 0.1  # a share of an output's variance, as for a linear model
UNEXCITED = 1e-3  # a share of an input's variance that is too little to learn anything from
MAIN_LOBE = 4  # bins on each side of a tone, under a Blackman-Harris window

Finding = tuple[Verdict, str]


def findings(
    runs: Sequence[Recording], trained: TrainedNetworks, coverage: Coverage, noise: dict[str, float]
) -> Iterator[Finding]:
    """`noise` holds the levels that the user stated."""
    yield from _misfits(list(runs[0].measured), trained, noise)
    yield from _poor_excitation(runs, coverage)
    if not trained.chosen.units:
        yield (
            "ok",
            "No network did better than its linear start on held-out samples, so the model has no units and is linear.",
        )
        if (linear := trained.linear_model).verdict != "ok":
            yield from ((linear.verdict, f"Of the linear start: {warning}") for warning in linear.warnings)
    for name, count, limits in zip(runs[0].measured, trained.outliers, trained.scaling.limits.T, strict=True):
        if count:
            yield "ok", f"Outliers in {name} were left out: {count} of {sum(map(len, runs))} samples."
        if np.isfinite(limits).any():
            yield "ok", f"{name} is clipped, and the model's output is clipped at the same limits."


def _misfits(outputs: Sequence[str], trained: TrainedNetworks, noise: dict[str, float]) -> Iterator[Finding]:
    """A large held-out error is harmless only if it is the sensor's noise: white, and no function of the inputs."""
    fit = trained.chosen.whole[0]
    for name, left, sd, errors in zip(
        outputs, trained.chosen.mean_square, trained.scaling.output_sd, fit.errors.T, strict=True
    ):
        if left < MISLEADING:
            continue
        present = ~np.isnan(errors)
        errors, causes = errors[present], fit.arguments[present, fit.network.order : -1].T
        foretold = max((nonlinear_share(errors, cause[None]) for cause in causes), default=0)
        white = Autoregression.fit(errors).variance * (1 - foretold)
        if left - min(white, 1 - MISLEADING) > MISLEADING or left > (2 * noise.get(name, np.inf) / sd) ** 2:
            yield (
                "poor_fit",
                f"On held-out samples the network leaves {left:.0%} of the variance of {name}, and that is not plain "
                "noise. The system may be chaotic, or driven by something that was not recorded. Add its inputs, "
                "record for longer, or give its equations to `reconstruct`.",
            )


def _poor_excitation(runs: Sequence[Recording], coverage: Coverage) -> Iterator[Finding]:
    """Held-out samples cannot show what the whole record lacks."""
    u = np.vstack([signals(run)[0] for run in runs])
    varying = np.ptp(u, axis=0) > 0
    for name, varies, near in zip(runs[0].inputs, varying, coverage.near, strict=False):
        if not varies:
            yield "ok", f"The input {name} is constant, so the network does not read it."
        elif len(runs) == 1 and _one_tone(runs[0].inputs[name]):
            yield (
                "not_identifiable",
                f"The input {name} is one steady tone, which shows the response to no other input. "
                "Use a sweep or a random input.",
            )
        elif not near.all():
            yield (
                "ok",
                f"The input {name} skips part of its range, where the network is not to be trusted. "
                "Give it more levels.",
            )
    if varying.sum() > 1 and np.linalg.eigvalsh(np.corrcoef(u[:, varying].T))[0] < UNEXCITED:
        yield (
            "not_identifiable",
            "Some inputs move together, so their effects cannot be told apart. Vary each on its own.",
        )


def _one_tone(u: Floats) -> bool:
    power = periodogram(u, window="blackmanharris")[1]
    peak = int(power.argmax())
    return bool(
        peak > MAIN_LOBE and power[peak - MAIN_LOBE : peak + MAIN_LOBE + 1].sum() > (1 - UNEXCITED) * power.sum()
    )
