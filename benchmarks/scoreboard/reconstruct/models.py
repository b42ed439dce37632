"""The systems that problems are drawn from, other than the chaotic flows."""

import re
from dataclasses import dataclass, field, replace
from math import pi
from typing import NamedTuple


class View(NamedTuple):
    """What an experimenter has, as names between spaces. Each view leaves one solution, short of aliasing."""

    measured: str
    known: str = ""
    """Parameters."""
    told: str = ""
    """States whose start is known."""


@dataclass(frozen=True)
class Model:
    name: str
    equations: dict[str, str]
    parameters: dict[str, float]
    """Typical values, all positive."""
    start: dict[str, tuple[float, float]]
    """The range of each state's start. The others start at zero."""
    views: list[View]
    pace: float
    """A period, or about two time constants: what the samples must resolve."""
    paces: tuple[float, float]
    """The range of a record's length."""
    inputs: dict[str, tuple[float, float]] = field(default_factory=dict)
    """Each input's range."""
    define: dict[str, str] = field(default_factory=dict)
    sensors: dict[str, str] = field(default_factory=dict)
    tables: dict[str, dict[str, list[float]]] = field(default_factory=dict)
    angles: tuple[str, ...] = ()
    scatter: float = 1.5
    """True parameters lie within this factor of the typical ones."""
    chaotic: bool = False

    def substituted(self, name: str, formula: str) -> "Model":
        def within(formulas: dict[str, str]) -> dict[str, str]:
            return {key: re.sub(rf"\b{name}\b", f"({formula})", text) for key, text in formulas.items()}

        return replace(self, equations=within(self.equations), define=within(self.define))

    def with_term(self, state: str, term: str) -> "Model":
        return replace(self, equations=self.equations | {state: f"{self.equations[state]} + {term}"})

    def seen(self, *views: View) -> "Model":
        return replace(self, views=list(views))


# fmt: off
COOLING = Model(
    "cooling", {"T": "(room - T) / tau"}, {"room": 20, "tau": 300}, {"T": (60, 95)}, [View("T")], 600, (1, 3),
)
SPRING = Model(
    "spring", {"x": "v", "v": "-k * x - c * v"}, {"k": 40, "c": 0.4}, {"x": (0.5, 2), "v": (-4, 4)},
    [View("x"), View("v"), View("x v")], 1, (3, 20),
)
TWO_MASSES = Model(
    "two_masses",
    {"x": "v", "v": "-k * x - link * (x - y) - c * v", "y": "w", "w": "link * (x - y) - c * w"},
    {"k": 30, "link": 12, "c": 0.25}, {"x": (0.5, 1.5), "v": (-2, 2), "y": (-1, 1), "w": (-2, 2)},
    [View("x y"), View("x", "k")], 0.9, (6, 25),
)
PENDULUM = Model(
    "pendulum", {"th": "om", "om": "-k * sin(th) - c * om"}, {"k": 9, "c": 0.2}, {"th": (0.8, 2.3), "om": (-1, 1)},
    [View("th"), View("om"), View("th om")], 2.1, (3, 15), angles=("th",),
)
DUFFING = Model(
    "duffing", {"x": "v", "v": "-k * x - b * x**3 - c * v"}, {"k": 4, "b": 2, "c": 0.15},
    {"x": (1, 2), "v": (-1, 1)}, [View("x"), View("x v")], 2, (3, 15),
)
VAN_DER_POL = Model(
    "van_der_pol", {"x": "v", "v": "mu * (1 - x**2) * v - k * x"}, {"k": 1, "mu": 1}, {"x": (-2, 2), "v": (0.5, 2)},
    [View("x"), View("x v")], 5, (3, 15),
)
NEURON = Model(
    "fitzhugh_nagumo", {"V": "c * (V - V**3 / 3 + R)", "R": "(a - V - b * R) / c"}, {"a": 0.2, "b": 0.2, "c": 3},
    {"V": (-2, 2), "R": (-1, 1)}, [View("V"), View("V R")], 4, (4, 15), scatter=1.3,
)
ARM = Model(
    "double_pendulum",
    {"a": "va", "b": "vb", "va": "(fa - cos(d) * fb) / (2 - cos(d)**2)",
     "vb": "(2 * fb - cos(d) * fa) / (2 - cos(d)**2)"},
    {"g": 30}, {"a": (pi + 0.1, pi + 0.5), "b": (pi - 0.4, pi + 0.4), "va": (-0.5, 0.5), "vb": (-0.5, 0.5)},
    [View("a"), View("a", "g"), View("a b")], 0.6, (2.5, 12), angles=("a", "b"),
    define={"d": "a - b", "fa": "2 * g * sin(a) - sin(d) * vb**2", "fb": "g * sin(b) + sin(d) * va**2"},
)
BRUSSELATOR = Model(
    "brusselator", {"x": "a - (b + 1) * x + x**2 * y", "y": "b * x - x**2 * y"}, {"a": 1, "b": 2.8},
    {"x": (0.5, 2), "y": (1, 4)}, [View("x"), View("x y")], 4, (3, 12), scatter=1.2,
)

DECAY = Model("decay", {"c": "-k * c"}, {"k": 0.07}, {"c": (20, 100)}, [View("c")], 30, (1, 2.5))
CHAIN = Model(
    "chain", {"A": "-k1 * A", "B": "k1 * A - k2 * B"}, {"k1": 0.8, "k2": 0.25}, {"A": (1, 10)},
    [View("A B"), View("A B", told="B"), View("B", told="A B")], 4, (2, 5),
)
ORAL = Model(
    "oral_dose", {"gut": "-ka * gut", "C": "ka * gut / V - ke * C"}, {"ka": 1.5, "ke": 0.12, "V": 30},
    {"gut": (100, 500)}, [View("C", "V", "gut C")], 4, (4, 8),
)
COMPARTMENTS = Model(
    "two_compartments", {"c": "k21 * p - (k10 + k12) * c", "p": "k12 * c - k21 * p"},
    {"k10": 0.3, "k12": 0.9, "k21": 0.4}, {"c": (5, 50)}, [View("c", told="p"), View("c p")], 3, (3, 8),
)
MICHAELIS = Model(
    "michaelis_menten", {"S": "-top * S / (half + S)"}, {"top": 1, "half": 3}, {"S": (8, 15)}, [View("S")],
    10, (1.5, 3),
)
HILL = Model(
    "hill", {"s": "feed - wash * s", "p": "top * s**h / (half**h + s**h) - loss * p"},
    {"top": 3, "half": 2.2, "h": 2, "loss": 0.3, "feed": 1.2, "wash": 0.2}, {"s": (0.2, 1)},
    [View("s p", "feed wash"), View("s p")], 6, (3, 8),
)
PINENE = Model(
    "pinene",
    {"y1": "-(k1 + k2) * y1", "y2": "k1 * y1", "y3": "k2 * y1 - (k3 + k4) * y3 + k5 * y5", "y4": "k3 * y3",
     "y5": "k4 * y3 - k5 * y5"},
    {"k1": 6e-5, "k2": 3e-5, "k3": 2e-5, "k4": 3e-4, "k5": 4e-5}, {"y1": (80, 120)},
    [View("y1 y2 y3 y4 y5", told="y1 y2 y3 y4 y5")], 15_000, (2, 4),
)
DIMER = Model(
    "dimer", {"A": "2 * off * D - 2 * on * A**2", "D": "on * A**2 - off * D"}, {"on": 2e3, "off": 0.05},
    {"A": (5e-5, 2e-4)}, [View("A D"), View("A", told="D")], 6, (1.5, 4),
)
LOGISTIC = Model(
    "logistic", {"N": "r * N * (1 - N / K)"}, {"r": 0.6, "K": 5000}, {"N": (50, 400)}, [View("N")], 8, (1.5, 3),
)
SIR = Model(
    "sir", {"S": "-beta * S * I / N", "I": "beta * S * I / N - gamma * I"}, {"beta": 1.6, "gamma": 0.45, "N": 1000},
    {"S": (900, 1000), "I": (1, 10)}, [View("I", "N", "S"), View("S I", "N")], 7, (2, 4), scatter=1.3,
)
SEIR = Model(
    "seir", {"S": "-beta * S * I / N", "E": "beta * S * I / N - sigma * E", "I": "sigma * E - gamma * I"},
    {"beta": 0.7, "sigma": 0.25, "gamma": 0.2, "N": 1e5}, {"S": (9e4, 1e5), "I": (50, 300)},
    [View("I", "N sigma", "S E"), View("E I", "N", "S")], 35, (2.5, 4), scatter=1.3,
)
LOTKA_VOLTERRA = Model(
    "lotka_volterra", {"hare": "(alpha - beta * lynx) * hare", "lynx": "(delta * hare - gamma) * lynx"},
    {"alpha": 0.55, "beta": 0.028, "gamma": 0.8, "delta": 0.024}, {"hare": (20, 60), "lynx": (4, 12)},
    [View("hare lynx"), View("hare", "beta")], 7, (2, 10), scatter=1.3,
)
SATIATED = Model(
    "rosenzweig_macarthur", {"x": "r * x * (1 - x / K) - eaten", "y": "e * eaten - m * y"},
    {"r": 1, "K": 3, "a": 1, "e": 0.7, "m": 0.3}, {"x": (1, 2.5), "y": (0.4, 1)}, [View("x y"), View("x", "a")],
    12, (3, 8), define={"eaten": "a * x * y / (1 + x)"}, scatter=1.2,
)

ROBERTSON = Model(
    "robertson", {"A": "k3 * B * C - k1 * A", "B": "k1 * A - k3 * B * C - k2 * B**2", "C": "k2 * B**2"},
    {"k1": 0.04, "k2": 3e7, "k3": 1e4}, {"A": (0.8, 1.2)}, [View("A B C", told="A B C"), View("A C", "k2", "A B C")],
    30, (1, 6),
)
ENZYME = Model(
    "enzyme", {"S": "off * C - bound", "C": "bound - (off + cat) * C", "P": "cat * C"},
    {"on": 100, "cat": 2, "off": 300, "E": 0.5}, {"S": (8, 15)},
    [View("P", "off E", "S C P"), View("S P", "off E", "C P")], 10, (1.5, 3), define={"bound": "on * (E - C) * S"},
)
RELAXATION = Model(
    "relaxation", {"x": "fast * (y + x - x**3 / 3)", "y": "-k * x"}, {"fast": 60, "k": 1},
    {"x": (1.5, 2), "y": (-0.3, 0.5)}, [View("x"), View("x y")], 0.3, (10, 25),
)

FIRST_ORDER = Model(
    "first_order", {"y": "b * u - a * y"}, {"a": 2, "b": 2}, {"y": (-0.3, 0.3)}, [View("y")], 1, (5, 30),
    {"u": (-1, 1)},
)
TWO_LAGS = Model(
    "two_lags", {"x": "b * u - a * x", "y": "r * (x - y)"}, {"a": 0.3, "b": 1.5, "r": 1.5},
    {"x": (-1, 1), "y": (-1, 1)}, [View("y", "r"), View("x y")], 3, (8, 30), {"u": (-1, 1)},
)
SHAKER = Model(
    "driven_spring", {"x": "v", "v": "g * u - k * x - c * v"}, {"k": 40, "c": 0.8, "g": 30},
    {"x": (-0.5, 0.5), "v": (-2, 2)}, [View("x"), View("x v")], 1, (6, 30), {"u": (-1, 1)},
)
CRANE = Model(
    "driven_pendulum", {"th": "om", "om": "g * u - k * sin(th) - c * om"}, {"k": 9, "c": 0.8, "g": 3},
    {"th": (-1, 1), "om": (-1, 1)}, [View("th"), View("th om")], 2.1, (5, 20), {"u": (-1, 1)}, angles=("th",),
    scatter=1.3,
)
MOTOR = Model(
    "motor", {"i": "(u - R * i - K * w) / L", "w": "(K * i - b * w) / J"},
    {"J": 2e-4, "b": 4e-4, "R": 2, "K": 0.05, "L": 0.03}, {"i": (-1, 1), "w": (-20, 20)},
    [View("w", "R K L"), View("i w")], 0.1, (10, 40), {"u": (-12, 12)},
)
HEATER = Model(
    "heater", {"T": "(room + K * u - T) / tau"}, {"tau": 150, "K": 0.7, "room": 21}, {"T": (20, 40)}, [View("T")],
    300, (3, 15), {"u": (0, 100)},
)
HOUSE = Model(
    "house", {"Ti": "((Tw - Ti) / Ri + u) / Ci", "Tw": "((outside - Tw) / Ro + (Ti - Tw) / Ri) / Cw"},
    {"Ro": 0.018, "Ri": 0.002, "Cw": 1.5e7, "Ci": 1.6e6}, {"Ti": (18, 25), "Tw": (15, 22)},
    [View("Ti"), View("Ti Tw")], 15_000, (20, 60), {"u": (0, 2000), "outside": (0, 15)},
)
TANKS = Model(
    "tanks", {"upper": "g * u - spill", "lower": "spill - k2 * sqrt(max(lower, 0))"},
    {"k1": 0.08, "k2": 0.05, "g": 0.04}, {"upper": (2, 6), "lower": (2, 8)},
    [View("upper lower"), View("lower", "g")], 120, (6, 25), {"u": (1, 5)},
    define={"spill": "k1 * sqrt(max(upper, 0))"}, scatter=1.25,
)
# fmt: on

OSCILLATORS = [SPRING, TWO_MASSES, PENDULUM, DUFFING, VAN_DER_POL, NEURON, ARM]
KINETICS = [DECAY, CHAIN, ORAL, COMPARTMENTS, MICHAELIS, HILL, PINENE, DIMER]
POPULATIONS = [LOGISTIC, SIR, SEIR, LOTKA_VOLTERRA, SATIATED]
STIFF = [ROBERTSON, ENZYME, RELAXATION]
DRIVEN = [FIRST_ORDER, TWO_LAGS, SHAKER, CRANE, MOTOR, HEATER, HOUSE, TANKS]
POSITIVE = [*KINETICS, *POPULATIONS, BRUSSELATOR]
NOT_STIFF = [COOLING, *OSCILLATORS, *POSITIVE, *DRIVEN]
