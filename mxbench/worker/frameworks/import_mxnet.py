"""Importing MXNet, with a remedy for each way in which that is known to fail."""

from __future__ import annotations

import contextlib
import ctypes
import importlib.util
import re
import sys
from typing import Any

from ...core.errors import BadInput
from ..faults import summary
from ..libraries import installed

# In the order of their dependencies. cuDNN and NVRTC open their other parts by name, later.
CUDA_LIBRARIES = (
    r"libcudart\.so",
    r"libnvToolsExt\.so",
    r"libcublasLt\.so",
    r"libcublas\.so",
    r"libcufft\.so",
    r"libcurand\.so",
    r"libcusolver\.so",
    r"libnvrtc-builtins\.so",
    r"libnvrtc\.so",
    r"libnccl\.so",
    r"libcudnn\.so",
)


def wheels() -> list[str]:
    return sorted(installed(r"mxnet(-cu\d+)?(-?mkl|-native)?"))


def import_mxnet() -> Any:
    found = wheels()
    if len(found) > 1:
        raise BadInput(
            f"{' and '.join(found)} are both installed for {sys.executable}, and overwrite each other's files. "
            f"Run `pip uninstall {' '.join(found)}` there, then install one of them."
        )
    if found and found[0].startswith("mxnet-cu11"):
        _load_cuda_wheels()
    try:
        import mxnet
    except Exception as error:
        raise BadInput(f"MXNet does not import in {sys.executable}: {_explain(error)}") from error
    return mxnet


def _load_cuda_wheels() -> None:
    """NVIDIA's wheels are not on the loader's path, but the loader reuses a library that is already open."""
    files = [file for dist in installed(r"nvidia-.*-cu11").values() for file in dist.files or ()]
    for pattern in CUDA_LIBRARIES:
        for file in files:
            if re.match(pattern, file.name):
                with contextlib.suppress(OSError):  # if MXNet needs it, its import names it
                    ctypes.CDLL(str(file.locate()), ctypes.RTLD_GLOBAL)


def _explain(error: Exception) -> str:
    if not importlib.util.find_spec("numpy"):
        return "that interpreter has no NumPy. Install MXNet and numpy==1.23.5 there, or name another."
    if isinstance(error, ModuleNotFoundError) and error.name == "mxnet":
        return "it is not installed. Install it there, or leave out --python to measure the released wheel."
    if "libcuda.so" in str(error):
        return "it is a CUDA build and there is no NVIDIA driver. Install the driver, or the CPU wheel `mxnet`."
    if isinstance(error, OSError):
        return f"{error}. Install that library (on Debian, the wheels need libgomp1 and libquadmath0)."
    if isinstance(error, ModuleNotFoundError):
        return f"{error}. Install MXNet's requirements there, with numpy==1.23.5."
    import numpy as np

    if np.lib.NumpyVersion(np.__version__) >= "1.24.0":
        return (
            f"NumPy {np.__version__} is too new for it. "
            "Run `pip install numpy==1.23.5` there, which needs Python 3.11 or older."
        )
    return f"{type(error).__name__}: {summary(error)}. Reinstall it."
