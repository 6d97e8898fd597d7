"""PyTorch as a `Framework`."""

from __future__ import annotations

import os
import sys
from typing import Any, Callable, Mapping

from ...core.errors import BadInput
from ..faults import summary
from .waiting import drain as drain

try:
    import torch
except Exception as error:
    raise BadInput(f"PyTorch does not import in {sys.executable}: {summary(error)}. Install it there.") from error

# PyTorch leaves TF32 off for matrix products. MXNet has it on, so these benchmarks must too.
torch.backends.cuda.matmul.allow_tf32 = os.environ.get("NVIDIA_TF32_OVERRIDE") != "0"


def wait(arrays: Mapping[str, Any]) -> None:
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()  # PyTorch has no wait for a single tensor


def queueing_clock() -> Callable[[], float] | None:
    return None


def open_device(device: str) -> None:
    if device == "gpu":
        torch.cuda.synchronize()


def modes() -> object:
    cudnn, matmul = torch.backends.cudnn, torch.backends.cuda.matmul
    # From 2.9 on, reading allow_tf32 raises an error once a benchmark has set fp32_precision.
    if hasattr(torch.backends, "fp32_precision"):
        tf32 = [each.fp32_precision for each in (torch.backends, matmul, cudnn, cudnn.conv, cudnn.rnn)]
    else:
        tf32 = [matmul.allow_tf32, cudnn.allow_tf32]
    precision = tf32, torch.get_default_dtype(), torch.is_autocast_enabled()
    return precision, cudnn.enabled, cudnn.benchmark, cudnn.deterministic, torch.is_grad_enabled()


def release(device: str) -> None:
    torch.cuda.empty_cache()


def convolve(device: str) -> None:
    where = "cuda" if device == "gpu" else "cpu"
    torch.nn.functional.conv2d(
        torch.ones(1, 8, 16, 16, device=where), torch.ones(8, 8, 3, 3, device=where)
    ).sum().item()


def probe(device: str) -> dict[str, str]:
    facts = {"framework": f"torch {torch.__version__}", "build": str(torch.version.git_version)[:12]}
    if device == "gpu":
        try:
            (torch.ones(1, device="cuda") + 1).item()
        except (RuntimeError, AssertionError) as error:
            raise BadInput(
                f"The PyTorch in {sys.executable} cannot run a kernel on the card: {summary(error)}. "
                "Pass --python with a PyTorch that suits this driver and card."
            ) from error
        facts.update(cuda=str(torch.version.cuda), cudnn=str(torch.backends.cudnn.version()))
        facts["cudnn_autotune"] = "on" if torch.backends.cudnn.benchmark else "off"
    return facts
