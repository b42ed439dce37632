import gc
import subprocess
import sys
import weakref

import pytest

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


ON_THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numpy as np, echolens
from echolens.dynamics.flow import Drive, Flow, Scheme

system = echolens.Equations(equations={f"x{i}": f"-x{i} ** 3" for i in range(8)})
t = np.linspace(0, 1, 601)
flow = Flow(system, Scheme("radau"), [Drive(t)], np.zeros(600, int), t[:-1], t[1:])

def solve(_):
    flow.linearise(np.ones((600, 8)), np.zeros(0), ())
    return flow[:6].simulate(np.ones((64, 1, 8)), np.zeros(0))[:, -1]

with ThreadPoolExecutor(8) as pool:
    assert np.allclose(list(pool.map(solve, range(8))), (1 + 2 * t[6]) ** -0.5)
"""


@pytest.mark.slow
def test_implicit_steps_on_several_threads_do_not_wait_for_each_other_for_ever():
    subprocess.run([sys.executable, "-c", ON_THREADS], check=True, timeout=90)
