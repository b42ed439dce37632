"""pyOMA2's covariance-driven subspace method, and SIPPY's methods for a closed loop. Both are told the order."""

import contextlib
import io
import logging

import numpy as np
from pyoma2.algorithms.ssi import SSI
from pyoma2.setup.single import SingleSetup
from sippy_unipi import system_identification

BLOCK_ROWS = 60
METHODS = ("BJ", "ARMAX", "PARSIM-K", "CVA")


def ambient_poles(y: np.ndarray, order: int, intervals: bool) -> np.ndarray:
    """A sample. Its filters on the poles are left off."""
    logging.disable(logging.INFO)
    setup = SingleSetup(y.T, fs=1.0)
    keep_all = {"xi_max": 1.0, "mpc_lim": None, "mpd_lim": None, "CoV_max": None}
    setup.add_algorithms(
        method := SSI(name="ssi", method="cov", br=BLOCK_ROWS, ordmax=order, hc=keep_all, calc_unc=intervals)
    )
    with contextlib.redirect_stderr(io.StringIO()):
        setup.run_by_name("ssi")
    return np.log(np.linalg.eigvals(method.result.A[-1]).astype(complex))


def loop_response(y: np.ndarray, u: np.ndarray, method: str, order: int, own: int, z: np.ndarray) -> np.ndarray:
    """The plant's frequency response at `z`, where the disturbance has `own` poles."""
    both = order + own
    settings = {
        "BJ": {"BJ_orders": [order, own, own, order, 0]},
        "ARMAX": {"ARMAX_orders": [both, both, both, 0], "ARMAX_mod": "OPT"},
    }.get(method, {"SS_fixed_order": both})
    with contextlib.redirect_stdout(io.StringIO()):
        model = system_identification(y - y.mean(), u - u.mean(), method, **settings)
    return np.asarray(model.G(z)).ravel()
