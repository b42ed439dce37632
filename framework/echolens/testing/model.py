"""The contracts of results and of saved models."""

import json
from collections.abc import Mapping
from io import BytesIO
from typing import Any, get_args

import numpy as np

from echolens.interfaces.model import CausalModel
from echolens.options import plain
from echolens.recording import Recording
from echolens.report import ReportSection, render
from echolens.results import Result, Verdict
from echolens.storage import SavedModel
from echolens.testing.contract import require, requiring

STREAM_ERROR = 1e-3  # of a signal's largest value, which leaves room for float32


def check_model(model: SavedModel, recording: Recording | None = None) -> None:
    """It survives model.npz. A model that can be applied to `recording` streams the same numbers, once loaded."""
    require(isinstance(model, SavedModel), "A model subclasses echolens.SavedModel.")
    require(isinstance(getattr(model, "kind", None), str), "A model's class needs a `kind`, its registered name.")
    with requiring("`to_arrays` must give arrays of numbers or text, from which `from_arrays` builds the model."):
        np.savez(file := BytesIO(), allow_pickle=False, **model.to_arrays())
        file.seek(0)
        saved = dict(np.load(file))
        loaded = type(model).from_arrays(saved)
    require(_alike(loaded.to_arrays(), saved), "A loaded model must give the arrays that it was loaded from.")
    if recording is None or not isinstance(model, CausalModel) or not isinstance(loaded, CausalModel):
        return
    signals = recording.measured | recording.inputs
    with requiring("A loaded model must take a recording through `apply`, and its samples through `stream`."):
        whole, stream = model.apply(recording), loaded.stream()
        rows = [stream.step({name: signals[name][n] for name in model.reads}, t) for n, t in enumerate(recording.t)]
    for name in model.gives:
        reach = STREAM_ERROR * np.nanmax(np.abs(whole[name]))
        same = np.allclose([row[name] for row in rows], whole[name], atol=reach, equal_nan=True)
        require(same, "A loaded model's stream must give the numbers of `apply`.")


def check_result(result: Result, again: Result) -> None:
    """`again` comes from a second call with the same data."""
    require(isinstance(result, Result), "A result subclasses echolens.Result.")
    require(result.verdict in get_args(Verdict), f"A verdict is one of {', '.join(get_args(Verdict))}.")
    require(isinstance(result.warnings, tuple), "`warnings` is a tuple of sentences.")
    require(result.verdict == "ok" or result.warnings, "A verdict other than ok needs a warning that says why.")
    with requiring("`summary` must hold only what result.json can: numbers, text, lists and mappings."):
        figures = [json.dumps(plain(each.summary())) for each in (result, again)]
    with requiring("`columns` must give columns of one length."):
        same = figures[0] == figures[1] and result.to_frame().equals(again.to_frame())
    require(same, "It must give the same result at every call. Seed any random draw.")
    with requiring("`headlines` and `charts` must give what the report can show."):
        render("", result.verdict, result.warnings, [], [ReportSection.of("", result)], {})


def _alike(first: Mapping[str, Any], second: Mapping[str, Any]) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], array, equal_nan=array.dtype.kind in "fc") for name, array in second.items()
    )
