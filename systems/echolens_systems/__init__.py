"""The systems that ship with echolens, a module each."""

from echolens import Component, hookimpl

CLASSES = {
    "chua": "Chua",
    "damped_oscillator": "DampedOscillator",
    "double_pendulum": "DoublePendulum",
    "duffing": "Duffing",
    "fitzhugh_nagumo": "FitzHughNagumo",
    "lorenz": "Lorenz",
    "lorenz96": "Lorenz96",
    "lotka_volterra": "LotkaVolterra",
    "pendulum": "Pendulum",
    "robertson": "Robertson",
    "rossler": "Rossler",
    "sir": "Sir",
    "van_der_pol": "VanDerPol",
}


@hookimpl
def echolens_components() -> list[Component]:
    return [Component("system", name, f"{__name__}.{name}:{cls}") for name, cls in CLASSES.items()]
