"""The uncertainty of the poles, under the noise that the residual shows."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg.lapack import dtbtrs
from scipy.special import ndtri, stdtrit

from echolens import Floats
from echolens_plugins.identifiers.evidence.training import Fit, mix, solve
from echolens_plugins.identifiers.evidence.wander import Wander

UPPER = 0.975  # the quantile at the top of a 95% interval


def deviations(fit: Fit, wanders: Sequence[Wander]) -> Floats:
    """Independent errors of the state matrix, a sample, of one standard deviation each."""
    order = fit.network.order
    directions = np.zeros((order,) * 3)
    if not order:
        return directions
    for i, _, q in fit.network.sections:
        directions[i, i, i] = 1
        if q is not None:
            directions[i, i + 1, i + 1] = directions[i + 1, i + 1, i] = 1
    root = solve(fit.curvature, _gradient_spread(fit))
    spare = fit.samples.count - fit.network.weights(len(fit.residual)) - len(fit.residual)
    student = stdtrit(spare, UPPER) / ndtri(UPPER) * (fit.samples.count / spare) ** 0.5
    shifts = [root.T * student * fit.noise.redundancy**0.5, *(_straying(fit, wander) for wander in wanders)]
    errors: Floats = np.vstack(shifts) @ directions.reshape(order, -1)
    return errors.reshape(-1, order, order)


def _straying(fit: Fit, wander: Wander) -> Floats:
    """Changes of σ and of q that stretch the intervals of a wandering mode over its whole range."""
    shifts = np.zeros((2, fit.network.order))
    for i, pole in enumerate(pole for pole in fit.network.poles if pole.imag):
        if wander.spans(pole):
            shifts[:, 2 * i : 2 * i + 2] = np.diag([wander.reach.real, 2 * pole.imag * wander.reach.imag])
    return shifts / float(ndtri(UPPER))


def _gradient_spread(fit: Fit) -> Floats:
    """A square root of the covariance of the loss's gradient: the filling of the sandwich estimate."""
    rows, mixing = fit.network.regressors(fit.samples)
    size, weighting = len(fit.weights), fit.weighting
    mixed = mix(mixing, fit.weights[: len(rows) - size] * weighting.scale**2)
    covariance = np.zeros_like(fit.curvature)
    for (outputs, used), overlap in zip(fit.samples.groups, fit.overlaps, strict=True):
        unexplained = np.hstack([-overlap.T, np.eye(len(rows) - size)])
        for output in outputs:
            # The gradient is slopes · whitening · colouring · innovations, so apply the transposed filters.
            slopes = weighting.whiten(mixed[:, :, output] @ unexplained @ rows, used)
            channel, effect = fit.noise.channels[output], weighting.transposed(slopes, used)
            if channel.colour.order:
                band = np.tile(channel.colour.polynomial, (effect.shape[1], 1)).T
                effect = dtbtrs(band, effect.T, uplo="L", trans="T", diag="U")[0].T
            effect *= np.repeat(np.sqrt(channel.block_variances), channel.block_sizes)
            covariance += effect @ effect.T
    fit.samples.release(rows)
    scale = np.sqrt(covariance.diagonal()) + np.finfo(float).tiny ** 0.5
    variances, axes = np.linalg.eigh(covariance / scale / scale[:, None])
    root: Floats = scale[:, None] * axes * np.sqrt(np.abs(variances))
    return root
