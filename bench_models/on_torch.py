"""Putting values on a PyTorch device, and making steps of a differentiable function."""

from __future__ import annotations

from typing import Any, Callable, Collection

import torch

from .workload import Arrays, Unsupported, Values


def upload(values: Values, device: str, gradients: Collection[str]) -> dict[str, Any]:
    if device == "cpu" and any(value.dtype == "float16" for value in values.values()):
        raise Unsupported("float16 is measured on a GPU only")
    where = "cuda" if device == "gpu" else "cpu"
    return {name: torch.tensor(value, device=where, requires_grad=name in gradients) for name, value in values.items()}


def steps(
    run: Callable[[bool], tuple[dict[str, Any], Any]], leaves: dict[str, Any]
) -> tuple[Callable[[], Arrays], Callable[[], Arrays]]:
    """`run(training)` returns the outputs and, in training, the loss."""

    def forward() -> Arrays:
        with torch.inference_mode():
            return run(False)[0]

    def forward_backward() -> Arrays:
        outputs, loss = run(True)
        gradients = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True)
        return {**outputs, **{f"d_{name}": gradient for name, gradient in zip(leaves, gradients)}}

    return forward, forward_backward
