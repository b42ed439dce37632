"""Choosing the forecast that the earlier results allow."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, cast

from numpy.typing import ArrayLike

from echolens.errors import InputError
from echolens.interfaces.model import IdentifiedModel
from echolens.recording import Recording
from echolens.registry import Recipe
from echolens.results import Result, worst
from echolens.steps.forecast.identified import by_identified_model
from echolens.steps.forecast.request import ForecastOptions, Method
from echolens.steps.forecast.result import Forecast

if TYPE_CHECKING:
    from echolens.steps.forecast.forecaster import Forecaster
    from echolens.steps.reconstruct import Reconstruction

Made = TypeVar("Made", Forecast, "Forecaster")
Source: TypeAlias = "Reconstruction | IdentifiedModel | Recording"

NO_SOURCE = "A forecast starts from a Recording, or from what reconstruct or identify returned."


def forecast(
    source: "Source | Sequence[Source]",
    horizon: float | None = None,
    method: Literal["auto"] | Method = "auto",
    *,
    inputs: Mapping[str, ArrayLike] | None = None,
    reservoir: Recipe | str | None = None,
    seed: int = 0,
) -> Forecast:
    """Continue a record for `horizon` units of time; of several runs, the last.

    `source` is a reconstruction, a linear model, a recording, or a list of them. A reservoir learns from
    the reconstructed states if there are any, and otherwise from the measured signals.
    """
    options = ForecastOptions.parse({"horizon": horizon, "method": method, "inputs": inputs or {}})
    sources: list[Any] = list(source) if isinstance(source, Sequence) else [source]
    fit = _reconstruction([each for each in sources if not isinstance(each, IdentifiedModel | Recording)])
    if not sources:
        raise InputError(NO_SOURCE)
    model = next((each for each in sources if isinstance(each, IdentifiedModel)), None)
    recordings = [each.distinct() for each in sources if isinstance(each, Recording)]

    if method == "auto":
        method = "reservoir" if reservoir else _best(fit, model, bool(recordings))
    units = (getattr(each, "time_unit", None) for each in sources)
    return replace(
        _made(method, fit, model, recordings, options, reservoir, seed), time_unit=next(filter(None, units), None)
    )


def _made(
    method: Method,
    fit: "Reconstruction | None",
    model: IdentifiedModel | None,
    recordings: Sequence[Recording],
    options: ForecastOptions,
    reservoir: Recipe | str | None,
    seed: int,
) -> Forecast:
    if method == "linear" and model:
        return _inheriting(by_identified_model(model, options), model)
    if method == "equations" and fit:
        from echolens.steps.forecast.equations import by_equations

        return _inheriting(by_equations(fit, options, seed), fit)
    if method == "reservoir" and (fit or recordings):
        from echolens.steps.forecast.reservoir import state_recordings, train_forecaster

        runs = state_recordings(fit) if fit else recordings
        forecaster = train_forecaster(runs, options, reservoir, seed)
        if fit:
            forecaster = _inheriting(replace(forecaster, bounds=fit.system.written_bounds), fit)
        return forecaster.continued(runs[-1], options)
    needs = {"equations": "`reconstruct`", "linear": "`identify`", "reservoir": "a recording or `reconstruct`"}
    raise InputError(f"The method {method!r} needs {needs[method]} first. Add that, or use `auto`.", ("method",))


def _reconstruction(others: list[Any]) -> "Reconstruction | None":
    """The first of `others`. Without any, JAX stays unloaded."""
    if not others:
        return None
    from echolens.steps.reconstruct import Reconstruction

    if not all(isinstance(each, Reconstruction) for each in others):
        raise InputError(NO_SOURCE)
    return cast(Reconstruction, others[0])


def _best(fit: Result | None, model: Result | None, recorded: bool) -> Method:
    """Equations before a linear model before a reservoir, passing over a result that is not to be trusted."""
    if model and model.verdict == "ok" and not (fit and fit.verdict == "ok"):
        return "linear"
    if fit:
        return "equations"
    return "reservoir" if recorded else "linear"


def _inheriting(made: Made, basis: Result) -> Made:
    if basis.verdict == "ok":
        return made
    doubt = f"The forecast rests on a result whose verdict is {basis.verdict}. Mend that first."
    return replace(made, verdict=worst([made.verdict, basis.verdict]), warnings=(*made.warnings, doubt))
