"""Whether a machine's stored times are steady enough to show a slowdown."""

import itertools
import math
import statistics
from typing import Any

from ..history.series import ROUGH, Series, Setup

NOISY = 0.05  # neighbouring commits' quartiles then overlap at the 10% from which a jump is suspected
RECENT_POINTS = 30
FEWEST_FOR_SCATTER = 6  # with fewer, a real change and its revert would pass for noise


def noise_of(series: Series) -> float | None:
    """Give the larger of a point's usual spread and the usual distance between neighbours, or None for all but warm
    times."""
    points = [point for point in series.measured[-RECENT_POINTS:] if point.value and point.value > 0]
    if series.unit != "seconds" or series.benchmark.endswith(ROUGH) or not points:
        return None
    spreads = [(p.quartiles[1] - p.quartiles[0]) / 2 / p.value for p in points if p.quartiles and p.value]
    logs = [math.log(point.value) for point in points if point.value]
    distances = [abs(b - a) for a, b in itertools.pairwise(logs)] if len(logs) >= FEWEST_FOR_SCATTER else []
    return max((statistics.median_low(each) for each in (spreads, distances) if each), default=None)


def noise_summary(setup: Setup) -> dict[str, Any]:
    current = [] if setup.branch.is_apart else [series for series in setup.series.values() if series.is_current]
    known = [noise for series in current if (noise := noise_of(series)) is not None]
    noisy = [noise for noise in known if noise > NOISY]
    return {"timed": len(known), "noisy": len(noisy), "size": statistics.median(noisy or known) if known else None}
