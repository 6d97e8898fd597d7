"""Finds weights that are too close to 0 for a normal float, as weight decay leaves them in unused channels."""

from __future__ import annotations

from typing import Iterable

import numpy as np

MOST_NAMED = 3


def subnormal_note(weights: Iterable[tuple[str, np.ndarray]], device: str) -> str:
    """Name such weights, with the remedy. A card computes with them at full speed, and a CPU widens float16 first."""
    if device != "cpu":
        return ""
    found = {}
    for name, weight in weights:
        if weight.dtype in ("float32", "float64"):
            smallest = np.finfo(weight.dtype).tiny
            if count := np.count_nonzero((-smallest < weight) & (weight < smallest) & (weight != 0)):
                found[name] = count, weight.size
    if not found:
        return ""
    most_first = sorted(found.items(), key=lambda item: -item[1][0])
    arrays = ", ".join(f"{name} ({count:,} of {size:,})" for name, (count, size) in most_first[:MOST_NAMED])
    others = f" and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    return f"it has subnormal weights, which can make a CPU many times slower: set them to 0 in {arrays}{others}"
