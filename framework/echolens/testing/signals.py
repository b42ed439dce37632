"""The contracts of denoisers and identifiers, tried on a ring-down whose truth is known."""

from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.denoiser import Denoiser
from echolens.interfaces.identifier import Identifier
from echolens.interfaces.model import IdentifiedModel
from echolens.recording import Recording
from echolens.steps.denoise import denoise
from echolens.steps.forecast import forecast
from echolens.steps.identify import identify
from echolens.testing.contract import configured, require, requiring
from echolens.testing.model import check_model, check_result

T: Floats = np.arange(600, dtype=np.float64) * 0.02
POLE = complex(-0.25, 4.0)


def _clean(t: Floats) -> Floats:
    return np.asarray(0.3 + 2 * np.exp(POLE * t).real)


CLEAN = _clean(T)
NOISY = CLEAN + 0.02 * np.random.default_rng(0).standard_normal(len(T))
GAPPED = np.where(np.arange(len(T)) % 37 == 20, np.nan, NOISY)
OTHER_UNIT = 1024.0  # a power of two, so that rounding stays the same
MISS = 0.06  # three times the noise, and thirty times what this record allows


def check_denoiser(plugin: type[Denoiser] | str, /, **options: Any) -> None:
    """It brings each signal closer to the truth, in any unit, and is not thrown by missing samples."""
    found, parsed = configured("denoiser", plugin, options)
    recording = Recording(T, {"y": NOISY, "scaled": OTHER_UNIT * NOISY, "gapped": GAPPED})
    with requiring("`denoise` must return an echolens.Denoised."):
        smooth = denoise(recording, found(parsed))
    for entries in smooth.signals, smooth.width:
        require(entries.keys() == recording.measured.keys(), "Each signal needs an entry in `signals` and `width`.")
    for name, signal in smooth.signals.items():
        require(np.shape(signal) == T.shape, "A smoothed signal must have a value for each sample.")
        missing = np.isnan(recording.measured[name])
        require(np.isfinite(signal[~missing]).all(), "A missing sample must not spread to its neighbours.")
    for name in "y", "gapped":
        require(_error(smooth.signals[name]) < _error(NOISY), "It must bring a signal closer to the truth.")
    same = np.allclose(smooth.signals["scaled"] / OTHER_UNIT, smooth.signals["y"], atol=_error(NOISY) / 10)
    require(same, "Its result must not depend on the signal's unit.")
    check_result(smooth, denoise(recording, found(parsed)))


def check_identifier(plugin: type[Identifier] | str, /, **options: Any) -> None:
    """Its model follows a ring-down, in any unit, and can stream, forecast and be saved.

    It may refuse missing samples, but not misread them.
    """
    found, parsed = configured("identifier", plugin, options)
    recording = Recording(T, {"y": NOISY})
    model = identify(recording, found(parsed))
    require(isinstance(model, IdentifiedModel), "`identify` must return an echolens.IdentifiedModel.")
    require(tuple(model.outputs) == ("y",), "The model's outputs must be the measured signals.")
    require(_follows(model, recording), "Its simulation must follow a ring-down.")
    check_result(model, identify(recording, found(parsed)))
    check_model(model, recording)
    with requiring("`history` and `forecast` must continue the record."):
        ahead = forecast(model, 1.0)
    require(_error(ahead["y"], _clean(ahead.t)) < MISS, "Its forecast must continue a ring-down.")
    rescaled = Recording(OTHER_UNIT * (T + 5), {"y": OTHER_UNIT * NOISY})
    same = _follows(identify(rescaled, found(parsed)), rescaled, OTHER_UNIT)
    require(same, "Its result must not depend on units or the time origin.")
    kept = np.arange(len(T)) % 7 != 3
    for imperfect in Recording(T, {"y": GAPPED}), Recording(T[kept], {"y": NOISY[kept]}):
        try:
            model = identify(imperfect, found(parsed))
        except InputError:
            continue
        honest = model.verdict != "ok" or _follows(model, recording)
        require(honest, "With gaps it must find the model, give another verdict or raise an InputError.")


def _follows(model: IdentifiedModel, recording: Recording, unit: float = 1.0) -> bool:
    return _error(model.simulate(recording)["y"] / unit) < MISS


def _error(signal: Floats, truth: Floats = CLEAN) -> float:
    return float(np.sqrt(np.nanmean((signal - truth) ** 2)))
