"""ONNX Runtime as a `Framework`. A run returns when the device is done, so its arrays need no wait."""

from __future__ import annotations

import re
import sys
from typing import Any, Callable, Mapping

from ...core.errors import BadInput
from ..faults import summary
from ..libraries import installed
from .waiting import drain as drain

try:
    import numpy as np
    import onnx
    import onnxruntime as ort
except Exception as error:
    raise BadInput(
        f"ONNX Runtime does not import in {sys.executable}: {summary(error)}. Install onnxruntime and onnx there."
    ) from error

ON_THE_CARD = "CUDAExecutionProvider"
if ON_THE_CARD in ort.get_available_providers() and hasattr(ort, "preload_dlls"):
    ort.preload_dlls()  # NVIDIA's wheels are not on the loader's path


def wait(arrays: Mapping[str, Any]) -> None:
    pass


def queueing_clock() -> Callable[[], float] | None:
    return None


def open_device(device: str) -> None:
    if device == "gpu":
        ort.OrtValue.ortvalue_from_numpy(np.zeros(1, "float32"), "cuda", 0)


def modes() -> object:
    return None


def release(device: str) -> None:
    """Do nothing, since each session has its own pool, which goes with it."""


def probe(device: str) -> dict[str, str]:
    if device == "gpu":
        _run_a_kernel()
    return {
        "framework": f"onnxruntime {ort.__version__}",
        "build": ort.get_build_info().partition("git-commit-id=")[2].partition(",")[0],
        **{name: dist.version for name, dist in sorted(installed(r"nvidia-.*-cu12").items())},
    }


def _run_a_kernel() -> None:
    """Left alone, ONNX Runtime warns and goes on with the CPU."""
    if ON_THE_CARD not in ort.get_available_providers():
        raise BadInput(
            f"The ONNX Runtime in {sys.executable} has no CUDA provider, and would fall back to the CPU. "
            "Install onnxruntime-gpu there, or pass --device cpu."
        )
    x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "probe", [x], [y])
    model = onnx.helper.make_model(graph, ir_version=7, opset_imports=[onnx.helper.make_opsetid("", 13)])
    options = ort.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = ort.InferenceSession(model.SerializeToString(), options, [ON_THE_CARD], enable_fallback=0)
        session.run(None, {"x": np.ones(1, "float32")})
    except Exception as error:  # its classes share no base
        cause = re.search(r"CU[A-Z]+ failure [^;]*", str(error))  # after a C++ signature of several lines
        raise BadInput(
            "ONNX Runtime cannot run a kernel on the card, and would fall back to the CPU: "
            f"{cause[0].strip() if cause else summary(error)}. "
            "It needs driver 525 or later. Check nvidia-smi, or pass --device cpu."
        ) from error
