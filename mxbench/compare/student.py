"""Student's t distribution. This is all that would be needed of SciPy, which is larger than the rest of mxbench."""

import functools
import math

HALVINGS = 60


@functools.cache
def critical_value(degrees: int, error_rate: float) -> float:
    """Give the t that a statistic with so many degrees of freedom exceeds, in either direction, at this rate."""
    low, high = 0.0, math.pi / 2
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if _share_within(middle, degrees) < 1 - error_rate else (low, middle)
    return math.sqrt(degrees) * math.tan(high)


def _share_within(angle: float, degrees: int) -> float:
    """Give the probability that |t| is below √degrees · tan(angle). For a whole number of degrees it is a finite series
    (Abramowitz and Stegun, 26.7.3 and 26.7.4)."""
    is_odd, cosine = degrees % 2, math.cos(angle)
    term, series = cosine if is_odd else 1.0, 0.0
    for power in range(is_odd, degrees - 1, 2):
        series += term
        term *= cosine**2 * (power + 1) / (power + 2)
    return 2 / math.pi * (angle + math.sin(angle) * series) if is_odd else math.sin(angle) * series
