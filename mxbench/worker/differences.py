"""How far an array lies from the one that was expected."""

from __future__ import annotations

import math

import numpy as np

TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-5}  # MXNet's own relative ones, for `error`
BLOCK = 2**22  # elements compared at once, so that a large gradient needs no large temporaries


def error(got: np.ndarray, expected: np.ndarray) -> float:
    """Give the largest difference, relative to the largest expected magnitude.

    Elementwise ratios would mean nothing where a sum cancels to near 0. A wrong shape, a NaN or an unexpected infinity
    is an infinite error.
    """
    if got.shape != expected.shape:
        return math.inf
    got, expected, difference, scale = got.ravel(), expected.ravel(), 0.0, 0.0
    for start in range(0, got.size, BLOCK):
        ours, theirs = (array[start : start + BLOCK].astype(np.float64) for array in (got, expected))
        finite = np.isfinite(theirs)
        if not finite.all():
            if not np.array_equal(ours[~finite], theirs[~finite]):
                return math.inf
            ours, theirs = ours[finite], theirs[finite]
        if not np.isfinite(ours).all():
            return math.inf
        difference = max(difference, np.abs(ours - theirs).max(initial=0))
        scale = max(scale, np.abs(theirs).max(initial=0))
    return float(difference / scale if scale else difference)


def norm_error(got: np.ndarray, expected: np.ndarray) -> float:
    """Give the difference's Euclidean norm over the expected one: 1 for zeros, 2 for a wrong sign, 0.1 for 10% too
    much."""
    if math.isinf(error(got, expected)):
        return math.inf
    got, expected, difference, scale = got.ravel(), expected.ravel(), 0.0, 0.0
    for start in range(0, got.size, BLOCK):
        ours, theirs = (array[start : start + BLOCK].astype(np.float64) for array in (got, expected))
        finite = np.isfinite(theirs)
        difference += np.square(ours[finite] - theirs[finite]).sum()
        scale += np.square(theirs[finite]).sum()
    return math.sqrt(difference / scale if scale else difference)
