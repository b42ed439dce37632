"""The step interface: one entry under `steps` in an experiment."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, ClassVar, Self

from echolens import options, registry
from echolens.arrays import Floats
from echolens.errors import InputError
from echolens.estimates import Prediction
from echolens.recording import Recording
from echolens.results import Columns, Result
from echolens.storage import SavedModel


@dataclass(frozen=True)
class StepContext:
    """What a step may know. It holds no truth and no validation data."""

    recordings: Sequence[Recording]
    """One for each run."""
    system: Any = None
    """The experiment's `PhysicsResidual`, if it has one."""
    seed: int = 0
    earlier: Mapping[str, Any] = field(default_factory=dict)
    """The latest result of each earlier step, by the step's name and by its `id`."""


@dataclass(frozen=True)
class Predictor:
    """A way to predict a recording that was not fitted. It is called once every step has finished."""

    label: str
    """Its name in messages and charts, such as "linear model"."""
    predict: Callable[[Recording], Prediction]
    key: str = ""
    """Where its errors stand under `validation` in result.json."""
    simulates: bool = True
    """False if it reads the measured signals throughout. It then answers only for what no simulation gives."""
    beats_mean: bool = False
    """Whether it has failed if it errs by more than the signal varies, however wide its band. Chaos may not."""


@dataclass(frozen=True)
class Continuation:
    """Values after the end of the last run, and how to score them once their truth is found."""

    prediction: Prediction
    score: Callable[[Mapping[str, Floats]], Mapping[str, float]]
    """From the truth at the prediction's times, NaN where there is none, to figures for result.json."""


@dataclass(frozen=True)
class StepOutput:
    """A step's result, and what the runner is to write, score and pass on."""

    result: Result
    _: KW_ONLY
    tables: Mapping[str, Columns] = field(default_factory=dict)
    """By the name of their CSV file."""
    models: Sequence[SavedModel] = ()
    """For model.npz."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    """For result.json, beside the result's own summary."""
    estimates: Mapping[str, Sequence[Prediction]] = field(default_factory=dict)
    """What to compare with the truth, run by run. The key says where in the step's figures; "" is the top."""
    predictors: Sequence[Predictor] = ()
    continuation: Continuation | None = None
    basis: Sequence[Result] = ()
    """Earlier results that it rests on. If validation data lower their verdict, they lower this one too."""
    angles: Collection[str] = ()
    """Signals that are scored modulo 2π."""
    recordings: Sequence[Recording] | None = None
    """What later steps get, if not the same."""
    chosen: Mapping[str, Any] = field(default_factory=dict)
    """Options that were chosen from the data, for experiment.yaml."""
    experiments: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """By the name of their YAML file: this experiment with these sections replaced, or removed by None."""


class Step(ABC):
    """A stage of an experiment. The runner knows steps only through this class."""

    title: ClassVar[str] = ""
    """Its heading in the report. By default its name."""
    files: ClassVar[Sequence[str]] = ()
    """The tables and experiments that it may write, so that a clash is found before the work starts."""
    uses_system: ClassVar[bool] = False
    """Whether the recordings must match the experiment's `system`."""
    predicts: ClassVar[bool] = False
    """Whether it has a use for validation data, through `predictors` or a `continuation`."""
    compared: ClassVar[Sequence[str]] = ()
    """Patterns of the figures that a sweep shows, most telling first, such as `"parameters.*.value"`."""

    class Options(options.Options):
        pass

    def __init__(self, options: Options) -> None:
        self.options: Any = options

    @classmethod
    def parse(cls, settings: Any) -> Self:
        """The step as an experiment file writes it."""
        if not isinstance(settings, Mapping | None):
            raise InputError(f"Give a mapping of options, not {settings!r:.60}.")
        return cls(cls.Options.parse(settings or {}))

    @property
    def settings(self) -> dict[str, Any]:
        """What `parse` takes, with every default filled in."""
        return dict(self.options.model_dump())

    @property
    def needs(self) -> Sequence[str]:
        """What must come before it: "system", or the names of steps."""
        return ()

    def check(self, system: Any) -> None:  # noqa: B027  # most steps have nothing to check
        """Raise an `InputError` for options that do not suit the system, before any data is read."""

    @abstractmethod
    def run(self, context: StepContext) -> StepOutput: ...


class PluginStep(Step):
    """A step whose options are a plugin's `name` and that plugin's own."""

    plugins: ClassVar[registry.OneOf]

    def __init__(self, recipe: registry.Recipe) -> None:
        self.name, self.plugin = recipe.name, registry.create(self.plugins.kind, recipe.name, **recipe.settings)
        super().__init__(self.plugin.options)

    @classmethod
    def parse(cls, settings: Any) -> Self:
        return cls(cls.plugins.recipe(settings))

    @property
    def settings(self) -> dict[str, Any]:
        return {"name": self.name} | super().settings
