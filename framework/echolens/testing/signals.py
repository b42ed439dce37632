"""The contracts of denoisers and identifiers, tried on a ring-down whose truth is known."""

import json
from typing import Any

import numpy as np

from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.interfaces.denoiser import Denoiser
from echolens.interfaces.identifier import Identifier
from echolens.recording import Recording
from echolens.results import Result
from echolens.steps.denoise import Denoised, denoise
from echolens.steps.identify import LinearModel, identify
from echolens.testing.contract import configured, require, requiring

T = np.arange(600) * 0.02
POLE = complex(-0.25, 4.0)
CLEAN = 0.3 + 2 * np.exp(POLE * T).real
NOISY = CLEAN + 0.02 * np.random.default_rng(0).standard_normal(len(T))
GAPPED = np.where(np.arange(len(T)) % 37 == 20, np.nan, NOISY)
OTHER_UNIT = 1024.0  # a power of two, so that rounding stays the same
POLE_ERROR = 0.02  # relative: a hundred times what this record allows


def check_denoiser(plugin: type[Denoiser] | str, /, **options: Any) -> None:
    """It brings each signal closer to the truth, in any unit, and is not thrown by missing samples."""
    found, parsed = configured("denoiser", plugin, options)
    recording = Recording(T, {"y": NOISY, "scaled": OTHER_UNIT * NOISY, "gapped": GAPPED})
    smooth = denoise(recording, found(parsed))
    require(isinstance(smooth, Denoised), "`denoise` must return an echolens.Denoised.")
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
    _check_result(smooth, denoise(recording, found(parsed)))


def check_identifier(plugin: type[Identifier] | str, /, **options: Any) -> None:
    """It finds an oscillator's poles, in any unit. It may refuse missing samples, but not misread them."""
    found, parsed = configured("identifier", plugin, options)
    recording = Recording(T, {"y": NOISY})
    model = identify(recording, found(parsed))
    require(isinstance(model, LinearModel), "`identify` must return an echolens.LinearModel.")
    require(_has_pole(model, POLE), f"It must find the pole {POLE} of a ring-down, but gave {model.poles}.")
    require(model.outputs == ("y",), "The model's outputs must be the measured signals.")
    _check_result(model, identify(recording, found(parsed)))
    rescaled = identify(Recording(OTHER_UNIT * (T + 5), {"y": OTHER_UNIT * NOISY}), found(parsed))
    require(_has_pole(rescaled, POLE / OTHER_UNIT), "Its result must not depend on units or the time origin.")
    kept = np.arange(len(T)) % 7 != 3
    for imperfect in Recording(T, {"y": GAPPED}), Recording(T[kept], {"y": NOISY[kept]}):
        try:
            model = identify(imperfect, found(parsed))
        except InputError:
            continue
        honest = model.verdict != "ok" or _has_pole(model, POLE)
        require(honest, "With gaps it must find the poles, give another verdict or raise an InputError.")


def _check_result(result: Result, again: Result) -> None:
    with requiring("Its figures must be finite, for result.json."):
        figures = [json.dumps(each.summary(), allow_nan=False) for each in (result, again)]
    same = figures[0] == figures[1] and result.to_frame().equals(again.to_frame())
    require(same, "It must give the same result at every call. Seed any random draw.")


def _error(signal: Floats) -> float:
    return float(np.sqrt(np.nanmean((signal - CLEAN) ** 2)))


def _has_pole(model: LinearModel, pole: complex) -> bool:
    return bool((np.abs(model.poles - pole) < POLE_ERROR * abs(pole)).any())
