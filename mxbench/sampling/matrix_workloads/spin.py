"""A kernel of PyTorch's that waits for a known number of the card's cycles."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .timed_only import TimedOnly


@dataclass(frozen=True)
class Spin(TimedOnly):
    forward: Callable[[], Mapping[str, Any]]


def build(device: str, *, cycles: int) -> Spin:
    import torch

    def forward() -> Mapping[str, Any]:
        torch.cuda._sleep(cycles)
        return {}

    return Spin(forward)
