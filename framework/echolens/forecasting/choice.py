"""Choosing the forecast that the earlier results allow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from echolens.errors import InputError
from echolens.forecasting.request import ForecastOptions, Method
from echolens.forecasting.result import Forecast
from echolens.recording import Recording
from echolens.registry import ReservoirRecipe
from echolens.results import Result, worst

if TYPE_CHECKING:
    from echolens.identification import LinearModel
    from echolens.reconstruction import Reconstruction

Source: TypeAlias = "Reconstruction | LinearModel | Recording"


def forecast(
    source: "Source | Sequence[Source]",
    horizon: float | None = None,
    method: Literal["auto"] | Method = "auto",
    *,
    inputs: Mapping[str, ArrayLike] | None = None,
    reservoir: ReservoirRecipe | str | None = None,
    seed: int = 0,
) -> Forecast:
    """Continue a record for `horizon` units of time; of several runs, the last.

    `source` is a reconstruction, a linear model, a recording, or a list of them. A reservoir learns from
    the reconstructed states if there are any, and otherwise from the measured signals.
    """
    from echolens.forecasting.equations import by_equations
    from echolens.forecasting.linear import by_linear_model
    from echolens.forecasting.reservoir import by_reservoir, state_recordings
    from echolens.identification import LinearModel
    from echolens.reconstruction import Reconstruction

    options = ForecastOptions.parse({"horizon": horizon, "method": method, "inputs": inputs or {}})
    sources: list[Any] = list(source) if isinstance(source, Sequence) else [source]
    if not sources or not all(isinstance(each, Reconstruction | LinearModel | Recording) for each in sources):
        raise InputError("A forecast starts from a Recording, or from what reconstruct or identify returned.")
    fit = next((each for each in sources if isinstance(each, Reconstruction)), None)
    model = next((each for each in sources if isinstance(each, LinearModel)), None)
    recordings = [each for each in sources if isinstance(each, Recording)]

    if method == "auto":
        method = "reservoir" if reservoir else _best(fit, model, bool(recordings))
    if method == "equations" and fit:
        return _inheriting(by_equations(fit, options, seed), fit)
    if method == "linear" and model:
        return _inheriting(by_linear_model(model, options), model)
    if method == "reservoir" and fit:
        return _inheriting(by_reservoir(state_recordings(fit), options, reservoir, seed), fit)
    if method == "reservoir" and recordings:
        return by_reservoir(recordings, options, reservoir, seed)
    needs = {
        "equations": "`reconstruct`",
        "linear": "`identify`",
        "reservoir": "a recording or `reconstruct`",
    }
    raise InputError(f"The method {method!r} needs {needs[method]} first. Add that, or use `auto`.", ("method",))


def _best(fit: Result | None, model: Result | None, recorded: bool) -> Method:
    """Equations before a linear model before a reservoir, passing over a result that is not to be trusted."""
    if model and model.verdict == "ok" and not (fit and fit.verdict == "ok"):
        return "linear"
    if fit:
        return "equations"
    return "reservoir" if recorded else "linear"


def _inheriting(made: Forecast, basis: Result) -> Forecast:
    if basis.verdict == "ok":
        return made
    doubt = f"The forecast rests on a result whose verdict is {basis.verdict}. Mend that first."
    return replace(made, verdict=worst([made.verdict, basis.verdict]), warnings=(*made.warnings, doubt))
