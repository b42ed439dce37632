"""The settings of `reconstruct`."""

from typing import Literal

from echolens.errors import InputError
from echolens.interfaces.system import PhysicsResidual
from echolens.options import Options
from echolens.registry import ReservoirRecipe
from echolens.steps.reconstruct.adam import AdamOptions


class ReconstructOptions(Options):
    trainer: Literal["trajectory", "adam"] = "trajectory"
    """`trajectory` solves for the states and then fits the reservoir to them. `adam` is the paper's trainer."""
    integrator: Literal["auto", "euler", "rk4", "radau"] = "auto"
    """The step that the equations are held to. `radau` is for stiff systems and residuals; `euler` is for data
    made by Euler's method. Substeps are always chosen from the data."""
    adam: AdamOptions | None = None
    """Settings of the `adam` trainer."""

    def check(self, system: PhysicsResidual, reservoir: ReservoirRecipe | None) -> None:
        """Raise an `InputError` unless these options suit `system` and `reservoir`."""
        system.check_integrator(self.integrator)
        if self.trainer == "adam" and reservoir is None:
            fix = "Remove `reservoir: null`, or use the trajectory trainer."
            raise InputError(f"The adam trainer trains a reservoir. {fix}", ("reservoir",))
