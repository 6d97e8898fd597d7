"""Finds weights that are too close to 0 for a normal float, as weight decay leaves them in unused channels."""

from __future__ import annotations

from typing import Iterable

import numpy as np

from .names import listed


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
    arrays = listed([f"{name} ({count:,} of {size:,})" for name, (count, size) in most_first])
    return (
        f"it has subnormal weights, which make some CPUs many times slower, in {arrays}; "
        "set them to 0 with w[abs(w) < numpy.finfo(w.dtype).tiny] = 0, and save it again"
    )
