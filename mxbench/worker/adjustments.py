"""Variables that a framework needs on this machine's card. Finding them does not open the card."""

from __future__ import annotations

import ctypes
import os
import re
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import BadInput
from . import frameworks
from .frameworks.import_mxnet import wheels
from .libraries import installed, loaded_files
from .session import Session


@dataclass(frozen=True)
class Adjustment:
    variable: str
    value: str
    reason: str  # for the user; empty where nothing of theirs is overridden


def needed(session: Session, framework: str, driver_cuda: str) -> list[Adjustment]:
    imports_it_itself = framework not in frameworks.KNOWN
    if imports_it_itself:
        framework = "mxnet" if any("-cu" in wheel for wheel in wheels()) else "torch"
    found = [
        _pinned_libraries_first(framework, always=imports_it_itself and framework == "mxnet"),
        _fusion_off(driver_cuda) if framework == "mxnet" else None,
    ]
    return [adjustment for adjustment in found if adjustment]


def _pinned_libraries_first(framework: str, always: bool) -> Adjustment | None:
    """libcudnn.so.8 opens its six parts by name, and LD_LIBRARY_PATH outranks its RUNPATH. The parts of another
    cuDNN would run under the pinned one's version number. And a plain
    `import mxnet` finds the wheels' libraries only there."""
    path = os.environ.get("LD_LIBRARY_PATH", "")
    pinned = _libraries_from_nvidias_wheels(framework)
    rivals = [
        rival
        for folder in path.split(os.pathsep)
        for library in pinned
        if path and os.path.exists(rival := Path(folder, library.name)) and not rival.samefile(library)  # noqa: PTH110
    ]
    if not rivals and not (always and pinned):
        return None
    reason = ""
    if rivals:
        reason = (
            f"LD_LIBRARY_PATH offers {min(rivals, key=lambda rival: 'cudnn' not in rival.name)}, but the libraries "
            "from NVIDIA's wheels are used. To measure that one, use an environment that lacks its wheel."
        )
    folders = sorted({str(library.parent) for library in pinned})
    return Adjustment("LD_LIBRARY_PATH", os.pathsep.join(filter(None, [*folders, path])), reason)


def _libraries_from_nvidias_wheels(framework: str) -> list[Path]:
    """Find the libraries that NVIDIA's wheels have installed. A build from source chooses its own."""
    if framework == "mxnet":
        names = [r"nvidia-(?!cuda-cupti).*-cu11" for wheel in wheels() if wheel.startswith("mxnet-cu11")]
    elif framework == "onnxruntime":
        names = [r"nvidia-(?!cuda-cupti).*-cu12"]
    else:
        requires = [line for dist in installed(framework).values() for line in dist.requires or ()]
        names = [r"nvidia-.*"] if any(line.startswith("nvidia-cudnn") for line in requires) else []
    files = [file for name in names for dist in installed(name).values() for file in dist.files or ()]
    return [Path(file.locate()) for file in files if re.match(r"lib(cu|nv|nccl).*\.so", file.name)]


def _fusion_off(driver_cuda: str) -> Adjustment | None:
    """MXNet hands its fused kernels to the driver as PTX (src/operator/fusion/fused_op.cu), and a driver cannot
    read the PTX of a newer CUDA than its own."""
    frameworks.load("mxnet")
    nvrtc = next((path for path in loaded_files() if path.name.startswith("libnvrtc.so")), None)
    asked = os.environ.get("MXNET_USE_FUSION")
    if nvrtc is None or asked in ("0", "false"):
        return None
    major, minor = ctypes.c_int(), ctypes.c_int()
    ctypes.CDLL(str(nvrtc)).nvrtcVersion(ctypes.byref(major), ctypes.byref(minor))
    if (major.value, minor.value) <= tuple(map(int, driver_cuda.split("."))):
        return None
    why = f"fused kernels need a driver for CUDA {major.value}.{minor.value}, and this one is for {driver_cuda}"
    if asked:
        raise BadInput(f"MXNET_USE_FUSION={asked} cannot be honoured: {why}. Unset it, or upgrade the driver.")
    return Adjustment("MXNET_USE_FUSION", "0", f"MXNet's pointwise fusion is off: {why}.")
