"""Published chaotic flows, each seen through its first state. None has a symmetry that leaves that state as it is."""

from benchmarks.scoreboard.reconstruct.models import Model, View


def _flow(name: str, derivatives: str, parameters: dict[str, float], start: tuple[float, ...], period: float) -> Model:
    """Half the views know every parameter, and the others know all but one or none."""
    first, *others = parameters
    views = [View("x", " ".join(known)) for known in ([first, *others], [first, *others], others, [])]
    equations = dict(zip("xyz", derivatives.split("; "), strict=True))
    near = {state: (value - 0.05, value + 0.05) for state, value in zip("xyz", start, strict=True)}
    return Model(name, equations, parameters, near, views, period, (10, 400), scatter=1.02, chaotic=True)


# fmt: off
LORENZ = _flow(
    "lorenz", "sigma * (y - x); x * (rho - z) - y; x * y - beta * z", {"rho": 28, "sigma": 10, "beta": 8 / 3},
    (-6, -7, 22), 0.75,
)
ROSSLER = _flow("rossler", "-y - z; x + a * y; b + z * (x - c)", {"c": 5.7, "a": 0.2, "b": 0.2}, (5, 0, 0.2), 5.9)
FLOWS = [
    LORENZ,
    ROSSLER,
    _flow("chen", "a * (y - x); (c - a) * x - x * z + c * y; x * y - b * z", {"c": 28, "a": 35, "b": 3},
          (-10, 0, 37), 0.55),
    _flow("lu", "a * (y - x); c * y - x * z; x * y - b * z", {"c": 20, "a": 36, "b": 3}, (5, 6, 18), 0.6),
    _flow("halvorsen", "-a * x - b * (y + z) - y**2; -a * y - b * (z + x) - z**2; -a * z - b * (x + y) - x**2",
          {"a": 1.4, "b": 4}, (-5, 0, 0), 1.5),
    _flow("thomas", "sin(y) - b * x; sin(z) - b * y; sin(x) - b * z", {"b": 0.18}, (0.5, 0, 2), 15),
    _flow("rucklidge", "b * y - a * x - y * z; x; y**2 - z", {"b": 6.7, "a": 2}, (1, 0, 4.5), 3.5),
    _flow("shimizu_morioka", "y; x - a * y - x * z; x**2 - b * z", {"a": 0.75, "b": 0.45}, (0.5, 0.2, 0.8), 8),
    _flow("rikitake", "z * y - mu * x; (z - a) * x - mu * y; 1 - x * y", {"a": 5, "mu": 2}, (1, 1, 5), 2.5),
    _flow("burke_shaw", "-s * (x + y); -y - s * x * z; s * x * y + v", {"s": 10, "v": 4.272}, (0.6, 0, 0), 0.9),
    _flow("genesio_tesi", "y; z; x**2 - c * x - b * y - a * z", {"a": 0.46, "b": 1.1, "c": 1}, (0.1, 0.1, 0), 6),
    _flow("arneodo", "y; z; a * x - b * y - c * z - x**3", {"a": 5.5, "b": 3.5, "c": 1}, (1, 0.5, 0), 3.2),
    _flow("moore_spiegel", "y; z; -z - (T - R + R * x**2) * y - T * x", {"R": 20, "T": 6}, (0.2, 0, 0), 1.7),
    _flow("sprott_b", "a * y * z; x - y; b - x * y", {"a": 1, "b": 1}, (0.5, 0.5, 0.5), 5),
    _flow("dadras", "y - a * x + b * y * z; c * y - x * z + z; d * x * y - e * z",
          {"a": 3, "b": 2.7, "c": 1.7, "d": 2, "e": 9}, (1, 1, 0), 1.8),
    _flow("lorenz84", "a * (F - x) - y**2 - z**2; x * y - b * x * z - y + G; b * x * y + x * z - z",
          {"F": 8, "a": 0.25, "b": 4, "G": 1}, (1, 0.5, 1), 1.5),
    _flow("chua", "a * (y - m1 * x + m0 * (abs(x + 1) - abs(x - 1))); x - y + z; -b * y",
          {"a": 9, "b": 14.286, "m0": 3 / 14, "m1": 2 / 7}, (0.7, 0, 0), 2),
    _flow("hindmarsh_rose", "y - x**3 + b * x**2 - z + I; 1 - d * x**2 - y; r * (4 * (x + 1.6) - z)",
          {"b": 3, "d": 5, "I": 3.25, "r": 0.006}, (-1, -4, 3.1), 5),
]
# fmt: on
