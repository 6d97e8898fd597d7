"""MXNet as a `Framework`."""

from __future__ import annotations

import ctypes
import hashlib
import os
import re
import sys
import time
from pathlib import Path
from typing import Any, Callable, Mapping

from ...core.errors import BadInput
from ..faults import OUT_OF_MEMORY, summary
from ..libraries import installed, loaded_files
from .import_mxnet import import_mxnet, wheels
from .pools import empty_mxnets_pools
from .waiting import drain as drain

mx = import_mxnet()


def wait(arrays: Mapping[str, Any]) -> None:
    for array in arrays.values():
        if hasattr(array, "wait_to_read"):
            array.wait_to_read()
        else:
            drain()


def queueing_clock() -> Callable[[], float] | None:
    """Give the thread's own clock, which stands still while a step waits for a value."""
    return None if os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine" else time.thread_time


def open_device(device: str) -> None:
    if device == "gpu":
        mx.nd.zeros(1, mx.gpu(0)).wait_to_read()
        release(device)


def modes() -> object:
    amp = sys.modules.get("mxnet.contrib.amp.amp") or sys.modules.get("mxnet.amp.amp")
    bulk = mx.engine.set_bulk_size(0)  # the only way to read it
    mx.engine.set_bulk_size(bulk)
    numpy_like = [getattr(mx.util, name, bool)() for name in ("is_np_shape", "is_np_array")]
    return numpy_like, mx.autograd.is_training(), mx.current_context(), bulk, getattr(amp, "_amp_initialized", False)


def release(device: str) -> None:
    drain()  # the engine frees an array only after the work that was queued on it
    if device == "gpu":
        empty_mxnets_pools()


def probe(device: str) -> dict[str, str]:
    features = sorted(feature.name for feature in mx.runtime.feature_list() if feature.enabled)
    if device == "gpu":
        _run_a_kernel(features)
    library = Path(mx.base._LIB._name)
    with library.open("rb") as file:  # the start of the file holds the linker's build id and the symbol table
        build = hashlib.sha256(file.read(2**20) + str(library.stat().st_size).encode()).hexdigest()[:12]
    return {
        "framework": f"{(wheels() or ['mxnet'])[0]} {mx.__version__}",
        "build": build,
        "python_files": _python_files(),
        "features": " ".join(features),
        **{name: dist.version for name, dist in sorted(installed(r"nvidia-(?!cuda-cupti).*-cu11").items())},
        **_loaded_libraries(),
        **({"cudnn_autotune": _autotuning()} if device == "gpu" else {}),
    }


def convolve(device: str) -> None:
    picture = mx.nd.ones((1, 8, 16, 16), mx.gpu(0) if device == "gpu" else mx.cpu())
    weight = mx.nd.ones((8, 8, 3, 3), picture.context)
    mx.nd.Convolution(picture, weight, kernel=(3, 3), num_filter=8, no_bias=True).wait_to_read()


def _python_files() -> str:
    """Give a digest of MXNet's Python side, which a patch changes without touching libmxnet.so."""
    files = sorted(Path(mx.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:12]


def _autotuning() -> str:
    return "off" if os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") == "0" else "on"


def _run_a_kernel(features: list[str]) -> None:
    """Try the card. The card's capability number would not do: a user's own build may hold code that the wheel
    lacks."""
    if "CUDA" not in features:
        raise BadInput(
            f"The MXNet in {sys.executable} was built without CUDA. "
            "Use a CUDA build, or measure the CPU with --device cpu (MXBENCH_DEVICE=cpu for asv)."
        )
    try:
        (mx.nd.ones(1, mx.gpu(0)) + 1).wait_to_read()
    except mx.MXNetError as error:
        if re.search("no kernel image|invalid device function", str(error)):
            raise BadInput(
                "This MXNet build has no code for this card (the wheel covers compute capability 5.0 to 8.9). "
                "Use your own build with --python, or --device cpu. On this card, `mxbench run -b torch` measures the "
                "PyTorch benchmarks, and `mxbench model MODEL --against onnxruntime` your model."
            ) from error
        full = OUT_OF_MEMORY.search(str(error))
        remedy = "Free some of its memory." if full else "Check the driver with nvidia-smi."
        raise BadInput(f"MXNet cannot run a kernel on the card: {summary(error)}. {remedy}") from error


def _loaded_libraries() -> dict[str, str]:
    """List what the loader really chose, which for a user's own build no package list tells."""
    paths = loaded_files()
    known = re.compile(r"lib(openblas|mkl_rt|dnnl|mkldnn|cudart|cublas|cudnn|nccl)\b.*\.so")
    facts = {"libraries": " ".join(sorted(path.name for path in paths if known.match(path.name)))}
    for path in paths:
        if path.name.startswith("libcudnn.so"):
            facts["cudnn"] = str(ctypes.CDLL(str(path)).cudnnGetVersion())
    return facts
