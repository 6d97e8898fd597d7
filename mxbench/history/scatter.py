"""How far a series' points stray from their level, as a standard deviation on a logarithmic scale."""

import math
from collections.abc import Sequence

import numpy as np

from .fitting import Array

USUAL = 0.02  # what is expected of a series that is too short to tell
USUAL_COUNTS_AS = 4  # so many pairs of neighbours
FEWEST_PAIRS = 5  # with fewer, a real change and its revert would pass for noise
LOWER_QUARTILE = 0.319  # of the absolute value of a standard normal variable
STEP_FROM = 3.5  # deviations; a larger distance between neighbours is taken for a change
BLOCK, AROUND = 10, 15  # each block of points is also judged with so many on either side
QUIETER, NOISIER = 0.4, 1.7  # times the whole series' scatter: beyond these, a stretch has a scatter of its own


def scatter_of(values: Array, steps: Sequence[int], least: float) -> Array:
    """Give each point's scatter. It comes from the distances between neighbours, apart from those at `steps`."""
    distances = np.abs(np.diff(values)) / math.sqrt(2)
    if np.count_nonzero(distances) <= (len(distances) - 1) / 2:  # it is exact, as a count is
        return np.full(len(values), least)
    distances[[at - 1 for at in steps]] = np.inf
    whole = max(least, _deviation(distances))
    found = np.full(len(values), whole)
    for start in range(0, len(values), BLOCK) if len(values) > 2 * (BLOCK + AROUND) else ():
        first = min(max(0, start - AROUND), len(distances) - BLOCK - 2 * AROUND)
        near = max(least, _deviation(distances[first : first + BLOCK + 2 * AROUND]))
        if not QUIETER < near / whole < NOISIER:
            found[start : start + BLOCK] = near
    return found


def _deviation(distances: Array) -> float:
    """Take the root of the mean square, without the distances that are far beyond it."""
    ordered = np.sort(distances[np.isfinite(distances)])
    squares = np.concatenate(([0.0], np.cumsum(ordered**2)))
    from_quartile = ordered[(len(ordered) - 1) // 4] / LOWER_QUARTILE if len(ordered) >= FEWEST_PAIRS else 0
    deviation, counted = max(USUAL, from_quartile), -1
    while counted != (within := int(ordered.searchsorted(STEP_FROM * deviation))):
        counted = within
        deviation = math.sqrt((USUAL_COUNTS_AS * USUAL**2 + squares[counted]) / (USUAL_COUNTS_AS + counted))
    return deviation
