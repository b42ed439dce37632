"""What the Lorenz peers are told: the equations and the step that made the data."""

from typing import Any

DT = 0.01


def euler_step(x: Any, y: Any, z: Any) -> tuple[Any, Any, Any]:
    return x + DT * 10 * (y - x), y + DT * (x * (28 - z) - y), z + DT * (x * y - 8 / 3 * z)
