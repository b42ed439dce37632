"""The case of Doan et al. from fresh starts on the attractor: z of the Lorenz system from a file of x and y.

The paper's records are made by Euler's method and an instrument's are not, so each start is run both ways.
"""

import argparse
import secrets
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import process_time

import numpy as np
from numpy.random import Generator
from scipy.integrate import odeint

import echolens

DT = 0.01
SHARES = {"clean": 0, "20dB": 0.1}
CLEAN_ERROR = 1e-4


def lorenz(state: np.ndarray, _: float = 0) -> list[float]:
    x, y, z = state.tolist()
    return [10 * (y - x), x * (28 - z) - y, x * y - 8 / 3 * z]


def euler(start: np.ndarray, t: np.ndarray) -> np.ndarray:
    path = [start]
    for _ in t[1:]:
        path.append(path[-1] + DT * np.array(lorenz(path[-1])))
    return np.array(path)


def accurate(start: np.ndarray, t: np.ndarray) -> np.ndarray:
    return odeint(lorenz, start, t, rtol=1e-12, atol=1e-12)


METHODS = {"euler": euler, "accurate": accurate}


def attempt(rng: Generator, method: str, noise: str, samples: int, observer: bool) -> tuple[str, float, float]:
    """The verdict, the RMS error of z, and the processor time."""
    settling, t = DT * np.arange(rng.integers(1000, 3000)), DT * np.arange(samples)
    path = METHODS[method](METHODS[method](rng.normal([0, 0, 25], 5), settling)[-1], t)
    path[:, :2] = rng.normal(path[:, :2], SHARES[noise] * path[:, :2].std(axis=0))
    with TemporaryDirectory() as folder:
        file = Path(folder) / "lorenz.csv"
        np.savetxt(file, np.c_[t, path], "%.14g", ",", header="t,x,y,z", comments="")
        data = {"file": str(file), "time": "t", "measured": ["x", "y"], "truth": ["z"]}
        steps, start = [{"reconstruct": {} if observer else {"reservoir": None}}], process_time()
        outcome = echolens.run({"system": {"name": "lorenz"}, "data": data, "steps": steps})
    return outcome.verdict, outcome["reconstruct.rmse.z"], process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--starts", type=int, default=20, metavar="N")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10_000))
    parser.add_argument("--only", type=int, nargs="+", metavar="INDEX")
    parser.add_argument("--samples", type=int, default=20_000)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=METHODS)
    parser.add_argument("--noise", nargs="+", choices=SHARES, default=SHARES)
    parser.add_argument("--observer", action="store_true", help="fit the reservoir too, as a default run does")
    given = parser.parse_args()
    print(f"paper --seed {given.seed}")
    for method, noise in product(given.methods, given.noise):
        found = []
        for index in given.only or range(given.starts):
            rng = np.random.default_rng([given.seed, index])
            found.append(attempt(rng, method, noise, given.samples, given.observer))
            print("{:4} {:16} z RMSE {:.2g}, {:.2g} s".format(index, *found[-1]), flush=True)
        verdicts, errors, seconds = zip(*found, strict=True)
        exact = f", z to {CLEAN_ERROR:g} in {sum(error <= CLEAN_ERROR for error in errors)}" * (noise == "clean")
        print(
            f"{method}, {noise}: ok in {verdicts.count('ok')} of {len(found)}{exact}; z RMSE {median(errors):.2g} at "
            f"the median and {max(errors):.2g} at worst; {median(seconds):.2g} s of processor at the median."
        )


if __name__ == "__main__":
    main()
