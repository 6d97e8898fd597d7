"""One large matrix product, or one large copy, of size × size values: the best that a device does.

The values are random. Constant ones draw less power, so a card would hold a clock that no real case gets.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from .timed_only import TimedOnly


@dataclass(frozen=True)
class Large(TimedOnly):
    forward: Callable[[], Mapping[str, Any]]


def build(device: str, *, framework: str, dtype: str, size: int, multiplies: bool) -> Large:
    return (_on_torch if framework == "torch" else _on_mxnet)(device, dtype, size, multiplies)


def _on_mxnet(device: str, dtype: str, size: int, multiplies: bool) -> Large:
    import mxnet as mx

    context = mx.gpu(0) if device == "gpu" else mx.cpu()
    square, out = mx.nd.random.uniform(-1, 1, (size, size), dtype, context), mx.nd.zeros((size, size), context, dtype)
    if multiplies:
        return Large(lambda: {"out": mx.nd.FullyConnected(square, square, num_hidden=size, no_bias=True, out=out)})
    return Large(lambda: {"out": square.copyto(out)})


def _on_torch(device: str, dtype: str, size: int, multiplies: bool) -> Large:
    import torch

    where = "cuda" if device == "gpu" else "cpu"
    square, out = (torch.zeros((size, size), device=where, dtype=getattr(torch, dtype)) for _ in range(2))
    square.uniform_(-1, 1)
    return Large(lambda: {"out": torch.mm(square, square, out=out) if multiplies else out.copy_(square)})
