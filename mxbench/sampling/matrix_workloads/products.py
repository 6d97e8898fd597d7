"""A known number of square matrix products, after a known pause, beside a known number of idle bytes."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from . import EXTRA_PRODUCTS
from .timed_only import TimedOnly


@dataclass(frozen=True)
class Arrays:
    multiply: Callable[[], object]
    out: Any
    read_back: Callable[[], float]  # copies a value of the result to the host, which has to wait for it
    device: str  # "cpu" or "gpu", as the framework says of the result
    held: Any


@dataclass(frozen=True)
class Products(TimedOnly):
    arrays: Arrays
    products: int
    pause: float
    held_on_the_host: bytes

    def launch(self) -> None:
        for _ in range(self.products):
            self.arrays.multiply()

    def forward(self) -> Mapping[str, Any]:
        if self.pause:
            time.sleep(self.pause)
        self.launch()
        return {"out": self.arrays.out}


def build(
    device: str,
    *,
    framework: str,
    size: int,
    products: int,
    pause: float = 0,
    held_bytes: int = 0,
    held_on_card: int = 0,
    host_bytes: int = 0,
) -> Products:
    arrays = (_on_torch if framework == "torch" else _on_mxnet)(device, size, held_bytes, held_on_card)
    return Products(arrays, products + EXTRA_PRODUCTS, pause, b"\x01" * host_bytes)


def _on_mxnet(device: str, size: int, held_bytes: int, held_on_card: int) -> Arrays:
    import mxnet as mx

    context = mx.gpu if device == "gpu" else mx.cpu
    square, out = (mx.nd.random.uniform(-1, 1, (size, size), ctx=context(0)) for _ in range(2))
    return Arrays(
        lambda: mx.nd.FullyConnected(square, square, num_hidden=size, no_bias=True, out=out),
        out,
        lambda: out[0].asnumpy()[0],
        out.context.device_type,
        mx.nd.zeros(held_bytes, context(held_on_card), "uint8") if held_bytes else None,
    )


def _on_torch(device: str, size: int, held_bytes: int, held_on_card: int) -> Arrays:
    import torch

    where = "cuda" if device == "gpu" else "cpu"
    square, out = (torch.zeros((size, size), device=where).uniform_(-1, 1) for _ in range(2))
    return Arrays(
        lambda: torch.mm(square, square, out=out),
        out,
        lambda: out[0, 0].item(),
        "gpu" if out.is_cuda else "cpu",
        torch.zeros(held_bytes, dtype=torch.uint8, device=f"{where}:{held_on_card}") if held_bytes else None,
    )
