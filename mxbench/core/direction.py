"""Which way a number is better. Workers import this too."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any, Literal

Direction = Literal["lower", "higher", "unknown"]

DECLARE = "declare higher_is_better = True or False on the benchmark, since its unit does not say which way is better"
DECLARE_AND_RUN = f"{DECLARE}, and run it once more"  # for what reads only stored results

_TIME = r"(?:nano|micro|milli|[nuµμm])?(?:s|secs?|seconds?)|mins?|minutes?|h|hrs?|hours?|days?"
_SIZE = r"(?:[kmgtp]i?)?b|(?:kilo|mega|giga|tera|kibi|mebi|gibi|tebi|[kmgt]i?)?(?:bytes?|bits?)"
_ENERGY = r"(?:nano|micro|milli|kilo|[nuµμmk])?(?:j|joules?)|[mk]?wh"
_MONEY = r"[$€£¥]|usd|eur|dollars?|cents?|cost"
_COST = re.compile(f"{_TIME}|{_SIZE}|{_ENERGY}", re.IGNORECASE)
# "FLOPs" and "GFLOPs", with one small letter, count operations, and "FLOPS" counts them a second.
_NAMED_RATE = re.compile(r"(?!.*FLOPs)(?i:[kmgt]?hz|hertz|[kmgtp]?flops|[kmgt]ops|iops|rpm|[fqrit]ps|[kmgt]?bps)")


def direction_of(unit: str, higher_is_better: bool | None = None) -> Direction:
    """Take the benchmark's word, or else read its unit: a time, a size or an energy is better low, and a rate high."""
    if higher_is_better is not None:
        return "higher" if higher_is_better else "lower"
    amount, *divisors = (part.strip() for part in re.split(r"/|(?:^|[\s_-])per[\s_-]", unit, flags=re.IGNORECASE))
    if _NAMED_RATE.fullmatch(amount):
        return "higher"
    if any(re.fullmatch(_TIME, divisor, re.IGNORECASE) for divisor in divisors):
        # A share of the time, a power or a price is no throughput.
        return "unknown" if re.fullmatch(f"{_TIME}|{_ENERGY}|{_MONEY}", amount, re.IGNORECASE) else "higher"
    if re.fullmatch(_SIZE, amount, re.IGNORECASE):  # over another size or an energy, it is a ratio or an efficiency
        return "unknown" if any(map(_COST.fullmatch, divisors)) else "lower"
    is_a_ratio = any(re.fullmatch(_ENERGY, divisor, re.IGNORECASE) for divisor in divisors)
    return "lower" if _COST.fullmatch(amount) and not is_a_ratio else "unknown"


def stored_direction(entry: Mapping[str, Any], unit: str, *declared: bool | None) -> Direction:
    """Give the direction of stored results in `unit`.

    The benchmark's entry in benchmarks.json has the first word. That list can be missing or come from another machine,
    so the results' own declarations follow, and then the unit.
    """
    listed = entry.get("higher_is_better") if entry.get("unit", unit) == unit else None
    return direction_of(unit, next((bool(each) for each in (listed, *declared) if each in (True, False)), None))


def is_worse(direction: Direction, rises: bool) -> bool | None:
    """Say whether a rise, or a fall, is for the worse. The answer is None where the direction is unknown."""
    return None if direction == "unknown" else rises == (direction == "lower")


def declared_direction(owner: str, sources: list[Any], is_a_track: bool) -> bool | None:
    """Find `higher_is_better` as asv finds an attribute: on the function, then its class, then its module.

    A class or a module that holds a track_* is taken to speak of that, and not of the times and sizes beside it.
    """
    for source in sources:
        declared = getattr(source, "higher_is_better", None)
        if declared is None or (not is_a_track and _holds_a_track(source)):
            continue
        if declared not in (True, False):
            raise ValueError(f"higher_is_better of {owner} must be True or False, not {declared!r}")
        return bool(declared)
    return None


def _holds_a_track(source: Any) -> bool:
    classes = [value for value in getattr(source, "__dict__", {}).values() if isinstance(value, type)]
    names = {name for scope in (source, *classes) for name in dir(scope)} - {"track_gpu_memory"}  # every Steps has it
    return any(re.match("track_|Track[A-Z_]", name) for name in names)
