"""A card's clocks while it was timed, and holding those of several timings against each other."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SAME_WITHIN = 1.05
CAPPED_SAME_WITHIN = 1.15  # a power cap keeps moving the clock: an H100 at its cap ran between 1125 and 1500 MHz
FEWEST_AT_THE_SUSTAINED = 3


@dataclass(frozen=True)
class Clocks:
    sm: int  # in MHz
    memory: int
    is_locked: bool = False  # as far as that can be told; NVML has no query for it
    is_power_capped: bool = False


def typical(readings: Iterable[Clocks | None]) -> Clocks | None:
    """Give the median clocks, and each flag that any of the readings has."""
    if not (known := [each for each in readings if each]):
        return None
    return Clocks(
        statistics.median_low(each.sm for each in known),
        statistics.median_low(each.memory for each in known),
        any(each.is_locked for each in known),
        any(each.is_power_capped for each in known),
    )


def sustained(megahertz: Sequence[int]) -> int:
    """Give the highest clock that several samples reach. A card falls below it when it is hot, and rises above it only
    in the moments before its power cap takes hold."""
    return min(sorted(megahertz)[-FEWEST_AT_THE_SUSTAINED:])


def difference(before: Clocks | None, after: Clocks | None) -> str:
    """Say how two results' clocks differ, as "SM clock: 1410 → 705 MHz", or give "" where they do not."""
    if not (before and after):
        return ""
    is_capped = before.is_power_capped or after.is_power_capped
    pairs = {"SM": (before.sm, after.sm), "memory": (before.memory, after.memory)}
    return ", ".join(f"{name} clock: {a} → {b} MHz" for name, (a, b) in pairs.items() if not are_alike(a, b, is_capped))


def are_alike(one: int, other: int, is_capped: bool) -> bool:
    return max(one, other) <= (CAPPED_SAME_WITHIN if is_capped else SAME_WITHIN) * min(one, other)
