"""A card's clocks while it was timed, and holding those of several timings against each other."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

SAME_WITHIN = 1.05
FEWEST_AT_THE_USUAL = 3


@dataclass(frozen=True)
class Clocks:
    sm: int  # in MHz
    memory: int
    is_locked: bool = False  # NVML says that a setting holds the SM clock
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


def are_at_the_usual(clocks: Sequence[Clocks | None]) -> list[bool]:
    """Tell for each of a case's samples whether it was taken at the case's usual clock.

    That is the highest which several samples reach. A card falls below it when it is hot, and rises above it only in
    the moments before its power cap takes hold.
    """
    known = sorted((each.sm for each in clocks if each), reverse=True)
    if len(known) < FEWEST_AT_THE_USUAL:
        return [True] * len(clocks)
    return [not each or _are_alike(each.sm, known[FEWEST_AT_THE_USUAL - 1]) for each in clocks]


def difference(before: Clocks | None, after: Clocks | None) -> str:
    """Say how two results' clocks differ, as "SM clock: 1410 → 705 MHz", or give "" where they do not."""
    if not (before and after):
        return ""
    pairs = {"SM": (before.sm, after.sm), "memory": (before.memory, after.memory)}
    return ", ".join(f"{name} clock: {a} → {b} MHz" for name, (a, b) in pairs.items() if not _are_alike(a, b))


def _are_alike(one: int, other: int) -> bool:
    return max(one, other) <= SAME_WITHIN * min(one, other)
