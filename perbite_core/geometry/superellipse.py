"""The curve |x|^n + |y|^n = 1: a circle for n = 2, and a square with ever sharper corners above."""

import math

import numpy as np

from perbite_core.arrays import Floats


def gauge(xy: Floats, exponent: Floats | float) -> Floats:
    """The factor by which the curve must be scaled to pass through each of (..., 2) points."""
    x, y = np.abs(xy[..., 0]), np.abs(xy[..., 1])
    return np.asarray((x**exponent + y**exponent) ** (1 / exponent))


def outline(exponent: float, count: int) -> Floats:
    """(count, 2) points, anticlockwise and at even angles."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)
    circle = np.column_stack([np.cos(angles), np.sin(angles)])
    return np.asarray(circle / gauge(circle, exponent)[:, None])


def box_share(exponent: float) -> float:
    """Its area over that of its bounding square."""
    return math.gamma(1 + 1 / exponent) ** 2 / math.gamma(1 + 2 / exponent)
