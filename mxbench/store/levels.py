"""asv's step detection."""

from collections.abc import Sequence
from typing import NamedTuple

from asv.step_detect import detect_steps


class Level(NamedTuple):
    """A stretch of a series, values[start:stop], over which it holds steady."""

    start: int
    stop: int
    value: float
    noise: float  # the mean distance from the value


def find_levels(values: Sequence[float]) -> list[Level]:
    return [Level(start, stop, value, noise) for start, stop, value, _, noise in detect_steps(list(values))]
