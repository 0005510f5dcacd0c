"""Least squares that outliers do not sway."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import least_squares

from perbite_core.arrays import Floats


def robust_fit(residuals: Callable[[Floats], Floats], start: Floats) -> Floats:
    """The parameters under a Cauchy loss, whose scale follows the median residual."""
    for _ in range(3):
        scale = 4 * np.median(np.abs(residuals(start))) + 1e-12
        start = least_squares(residuals, start, loss="cauchy", f_scale=scale, x_scale="jac").x
    return start
