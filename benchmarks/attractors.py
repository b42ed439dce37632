"""Published polynomial flows, and fresh noisy records of them, made with SciPy."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.integrate import solve_ivp

from echolens import Floats

Monomials = dict[tuple[str, str], float]
"""Each coefficient, by its state and its factors in order, such as ("y", "xz")."""


@dataclass(frozen=True)
class Attractor:
    text: str
    """The equations for x, y, z and perhaps w. Factors stand side by side."""
    start: tuple[float, ...]
    period: float
    """Roughly that of one loop."""

    @property
    def states(self) -> str:
        return "xyzw"[: len(self.start)]

    @property
    def terms(self) -> Monomials:
        return {
            (state, "".join(sorted(factors))): float(sign + (number or "1"))
            for state, equation in zip(self.states, self.text.replace(" ", "").split(";"), strict=True)
            for sign, number, factors in re.findall(r"([+-]?)(?=[\w.])([\d.]*)([xyzw]*)", equation)
        }

    def record(self, rng: np.random.Generator, samples: int = 1000) -> tuple[Floats, dict[str, Floats]]:
        """From a fresh start on the attractor, with 25 to 100 samples a loop."""
        t = np.arange(samples) * self.period / np.exp(rng.uniform(np.log(25), np.log(100)))
        start = np.multiply(self.start, rng.uniform(0.98, 1.02, len(self.start)))
        settling, terms = self.period * rng.uniform(10, 20), self.terms
        powers = np.array([[factors.count(name) for name in self.states] for _, factors in terms])
        weights = np.array([[value * (state == name) for (state, _), value in terms.items()] for name in self.states])
        path = solve_ivp(
            lambda _, y: weights @ np.prod(y**powers, axis=1),
            (-settling, t[-1]),
            start,
            "LSODA",
            t,
            rtol=1e-9,
            atol=1e-9,
        )
        return t, dict(zip(self.states, path.y, strict=True))


def noisy(truth: Mapping[str, Floats], level: float, rng: np.random.Generator) -> dict[str, Floats]:
    """With white noise of this share of each signal's standard deviation."""
    return {name: y + level * y.std() * rng.standard_normal(len(y)) for name, y in truth.items()}


def monomial(formula: str) -> str:
    """`x**2 * y` as `xxy`. Any other formula matches no monomial."""
    spelled = re.sub(r"(\w)\*\*(\d)", lambda power: power[1] * int(power[2]), formula)
    return "".join(sorted(spelled.replace(" * ", ""))) if formula != "1" else ""


# The method was developed on these.
KNOWN = {
    "lorenz": Attractor("-10x+10y; 28x-y-xz; xy-2.6667z", (-6, -7, 22), 0.75),
    "rossler": Attractor("-y-z; x+0.2y; 0.2-5.7z+xz", (5, 0, 0.2), 5.9),
    "chen": Attractor("-35x+35y; -7x+28y-xz; xy-3z", (-10, 0, 37), 0.6),
    "halvorsen": Attractor("-1.4x-4y-4z-yy; -1.4y-4z-4x-zz; -1.4z-4x-4y-xx", (-5, 0, 0), 1.5),
    "rucklidge": Attractor("-2x+6.7y-yz; x; yy-z", (1, 0, 4.5), 3.5),
    "arneodo": Attractor("y; z; 5.5x-3.5y-z-xxx", (1, 0.5, 0), 3.2),
    "sprott_b": Attractor("yz; x-y; 1-xy", (0.5, 0.5, 0.5), 5),
    "sprott_f": Attractor("y+z; -x+0.5y; xx-z", (0.05, 0.05, 0.05), 7),
    "sprott_k": Attractor("xy-z; x-y; x+0.3z", (0.05, 0.05, 0.05), 7),
    "dadras": Attractor("y-3x+2.7yz; 1.7y-xz+z; 2xy-9z", (1, 1, 0), 1.8),
    "lorenz84": Attractor("2-0.25x-yy-zz; 1-y+xy-4xz; -z+4xy+xz", (1, 0.5, 1), 1.5),
    "hyper_lorenz": Attractor("-10x+10y+w; 28x-y-xz; xy-2.6667z; -yz-w", (-6, -7, 22, 1), 0.7),
}
# These were kept for measuring it.
UNSEEN = {
    "lu": Attractor("-36x+36y; 20y-xz; xy-3z", (5, 6, 18), 0.6),
    "shimizu_morioka": Attractor("y; x-0.75y-xz; xx-0.45z", (0.5, 0.2, 0.8), 8),
    "rikitake": Attractor("-2x+yz; -5x-2y+xz; 1-xy", (1, 1, 5), 2.5),
    "burke_shaw": Attractor("-10x-10y; -y-10xz; 4.272+10xy", (0.6, 0, 0), 0.9),
    "genesio_tesi": Attractor("y; z; -x-1.1y-0.46z+xx", (0.1, 0.1, 0), 6),
    "moore_spiegel": Attractor("y; z; -6x+14y-z-20xxy", (0.2, 0, 0), 1.7),
    "chen_lee": Attractor("5x-yz; -10y+xz; -3.8z+0.3333xy", (5, 5, 5), 1),
    "finance": Attractor("-0.9x+z+xy; 1-0.2y-xx; -x-1.2z", (1, 2, 0.5), 9),
    "newton_leipnik": Attractor("-0.4x+y+10yz; -x-0.4y+5xz; 0.175z-5xy", (0.349, 0, -0.16), 6),
    "nose_hoover": Attractor("y; -x+yz; 1-yy", (0, 5, 0), 5),
    "cubic_chua": Attractor("1.43x+10y-10xxx; x-y+z; -16y", (0.1, 0.05, 0), 2),
    "vallis": Attractor("-3x+102y; -y+xz; 1-z-xy", (1, 0.1, 0.2), 2),
    "sprott_c": Attractor("yz; x-y; 1-xx", (0.05, 0.05, 0.05), 6),
    "sprott_d": Attractor("-y; x+z; xz+3yy", (0.05, 0.05, 0.05), 5),
    "sprott_g": Attractor("0.4x+z; xz-y; -x+y", (0.05, 0.05, 0.05), 7),
    "sprott_h": Attractor("-y+zz; x+0.5y; x-z", (0.05, 0.05, 0.05), 7),
    "sprott_j": Attractor("2z; -2y+z; -x+y+yy", (0.05, 0.05, 0.05), 5),
    "sprott_m": Attractor("-z; -xx-y; 1.7+1.7x+y", (0.05, 0.05, 0.05), 5),
    "sprott_n": Attractor("-2y; x+zz; 1+y-2z", (0.05, 0.05, 0.05), 5),
    "sprott_p": Attractor("2.7y+z; -x+yy; x+y", (0.05, 0.05, 0.05), 5),
    "sprott_s": Attractor("-x-4y; x+zz; 1+x", (0.05, 0.05, 0.05), 4),
    "lorenz_stenflo": Attractor("-x+y+1.5w; 26x-y-xz; xy-0.7z; -x-w", (1, 1, 20, 1), 2.5),
    "hyper_lu": Attractor("-36x+36y+w; 20y-xz; xy-3z; xz+w", (5, 6, 18, 1), 0.6),
    "hyper_chen": Attractor("-35x+35y+w; 7x+12y-xz; xy-3z; yz+0.5w", (3, 4, 20, 1), 0.6),
}
