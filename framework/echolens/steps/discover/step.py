"""`discover` as a step of an experiment: its tables, the experiment that it proposes, and what is scored."""

from functools import partial

from echolens.interfaces.step import Predictor, Step, StepContext, StepOutput
from echolens.interfaces.system import PhysicsResidual
from echolens.steps.discover.discovery import find
from echolens.steps.discover.options import DiscoverOptions
from echolens.steps.reconstruct.observing import of_run
from echolens.steps.reconstruct.step import scored_run


class DiscoverStep(Step):
    """Finds the terms that the system's equations lack or do not need, or whole equations where there is no system."""

    title = "Discovery"
    files = ("terms.csv", "discovered_states.csv", "discovered.yaml")
    uses_system = True
    predicts = True
    compared = ("log_evidence", "rmse.*", "noise.*")

    class Options(DiscoverOptions):
        pass

    def check(self, system: PhysicsResidual | None) -> None:
        if system is not None and self.options.use_system:
            self.options.check(system)

    def run(self, context: StepContext) -> StepOutput:
        given = context.system if self.options.use_system else None
        found = find(context.recordings, given, self.options, context.seed)
        system = found.system.options.model_dump(exclude_defaults=True, exclude={"inputs", "conditions"})
        return StepOutput(
            found,
            tables={"terms.csv": found.columns(), "discovered_states.csv": found.fit.columns()},
            estimates={"": [of_run(found.fit, run) for run in range(len(context.recordings))]},
            predictors=[Predictor("discovered equations", partial(scored_run, found.fit), "free_run")],
            experiments={"discovered.yaml": {"system": system, "steps": [{"reconstruct": {}}]}},
        )
