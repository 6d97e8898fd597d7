"""A known number of square matrix products, beside a known number of idle bytes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import EXTRA_PRODUCTS
from .timed_only import TimedOnly


@dataclass(frozen=True)
class Products(TimedOnly):
    forward: Callable[[], Mapping[str, Any]]
    read_back: Callable[[], float]  # copies a value of the result to the host, which has to wait for it
    device: str  # "cpu" or "gpu", as the framework says of the result
    held: Any


def build(device: str, *, framework: str, size: int, products: int, held_bytes: int = 0) -> Products:
    return (_on_torch if framework == "torch" else _on_mxnet)(device, size, products + EXTRA_PRODUCTS, held_bytes)


def _on_mxnet(device: str, size: int, products: int, held_bytes: int) -> Products:
    import mxnet as mx

    context = mx.gpu(0) if device == "gpu" else mx.cpu()
    square, out = (mx.nd.full((size, size), 0.01, context) for _ in range(2))

    def forward() -> Mapping[str, Any]:
        for _ in range(products):
            mx.nd.FullyConnected(square, square, num_hidden=size, no_bias=True, out=out)
        return {"out": out}

    held = mx.nd.zeros(held_bytes, context, "uint8") if held_bytes else None
    return Products(forward, lambda: out[0].asnumpy()[0], out.context.device_type, held)


def _on_torch(device: str, size: int, products: int, held_bytes: int) -> Products:
    import torch

    where = "cuda" if device == "gpu" else "cpu"
    square, out = (torch.full((size, size), 0.01, device=where) for _ in range(2))

    def forward() -> Mapping[str, Any]:
        for _ in range(products):
            torch.mm(square, square, out=out)
        return {"out": out}

    held = torch.zeros(held_bytes, dtype=torch.uint8, device=where) if held_bytes else None
    return Products(forward, lambda: out[0, 0].item(), "gpu" if out.is_cuda else "cpu", held)
