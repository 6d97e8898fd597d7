"""A script that prints the cards which CUDA sees, as JSON.

It is a process of its own because CUDA reads CUDA_VISIBLE_DEVICES only once.
"""

import ctypes
import json
import uuid
from typing import Any

NO_DEVICE = 100
STUB_LIBRARY = 34
COMPUTE_MODE, CAPABILITY_MAJOR, CAPABILITY_MINOR = 20, 75, 76
EXCLUSIVE_PROCESS = 3


def list_cards() -> dict[str, Any]:
    try:
        cuda = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return {"absent": "no NVIDIA driver was found"}
    status, count = cuda.cuInit(0), ctypes.c_int()
    status = status or cuda.cuDeviceGetCount(ctypes.byref(count))
    if status == STUB_LIBRARY:
        return {"absent": "no NVIDIA driver was found, only CUDA's stub"}
    if status == NO_DEVICE or not (status or count.value):
        return {"absent": "the NVIDIA driver shows no card (see nvidia-smi and CUDA_VISIBLE_DEVICES)"}
    if status:
        text = ctypes.c_char_p()
        cuda.cuGetErrorString(status, ctypes.byref(text))
        return {"fault": f"{(text.value or b'unknown error').decode()} (CUDA error {status})"}
    version = ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    return {"cards": [_describe(cuda, ordinal, version.value) for ordinal in range(count.value)]}


def _describe(cuda: ctypes.CDLL, ordinal: int, version: int) -> dict[str, Any]:
    device, name, raw = ctypes.c_int(), ctypes.create_string_buffer(256), ctypes.create_string_buffer(16)
    cuda.cuDeviceGet(ctypes.byref(device), ordinal)
    cuda.cuDeviceGetName(name, len(name), device)
    # Version 2 tells MIG slices apart.
    (getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid)(raw, device)
    cuda_version = f"{version // 1000}.{version % 1000 // 10}"

    def attribute(key: int) -> int:
        value = ctypes.c_int()
        cuda.cuDeviceGetAttribute(ctypes.byref(value), key, device)
        return value.value

    return {
        "name": name.value.decode(),
        "uuid": str(uuid.UUID(bytes=raw.raw)),
        "cuda": cuda_version,
        "capability": f"{attribute(CAPABILITY_MAJOR)}.{attribute(CAPABILITY_MINOR)}",
        "exclusive": attribute(COMPUTE_MODE) == EXCLUSIVE_PROCESS,
    }


if __name__ == "__main__":
    print(json.dumps(list_cards()))
