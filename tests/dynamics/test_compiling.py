import gc
import weakref

import echolens
from echolens.dynamics import compiling


def test_the_code_of_a_system_that_is_no_longer_used_is_freed():
    system = echolens.Equations(equations={"x": "-1.2345 * x"})
    echolens.simulate(system, samples=3, integrator="rk4")
    kept = weakref.ref(system)
    del system
    for number in range(compiling.SYSTEMS_KEPT):
        compiling.Static.of(echolens.Equations(equations={"x": number})).compiled(print, 1)
    gc.collect()
    assert kept() is None
