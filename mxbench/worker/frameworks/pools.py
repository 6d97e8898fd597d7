"""What the libraries that a process has loaded say of their pools on the cards. This imports none of them."""

from __future__ import annotations

import contextlib
import ctypes
import sys
from typing import Any

from . import waiting

CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7


def empty_mxnets_pools() -> None:
    if (mx := sys.modules.get("mxnet")) and (cuda := waiting.driver()):
        waiting.drain()
        for device in cuda.active_devices():
            with contextlib.suppress(mx.MXNetError):  # it has no pool on that card
                mx.gpu(device).empty_cache()


def bytes_in_use() -> int:
    """Return what is in use inside the pools that count it. NVML sees only their large blocks, and JAX takes one
    block of most of the card at its start. A pool that draws on another is counted twice."""
    cuda = waiting.driver()
    devices = cuda.active_devices() if cuda else []
    used = sum(_bytes_in_the_drivers_pool(cuda, device) for device in devices if cuda)
    used += sum(sys.modules["torch.cuda"].memory_allocated(device) for device in _pytorchs_devices())
    if "cupy" in sys.modules and devices:
        used += sys.modules["cupy"].get_default_memory_pool().used_bytes()
    return used + sum(each.get("bytes_in_use", 0) for each in _jaxs_statistics())


def forget_peak() -> None:
    for device in _pytorchs_devices():
        sys.modules["torch.cuda"].reset_peak_memory_stats(device)


def peak_bytes() -> int | None:
    """Return the most that PyTorch or JAX has given out on one card. The other libraries keep no such figure, and JAX
    cannot forget its own."""
    peaks = [sys.modules["torch.cuda"].max_memory_allocated(device) for device in _pytorchs_devices()]
    return max([*peaks, *(each.get("peak_bytes_in_use", 0) for each in _jaxs_statistics())], default=0) or None


def _pytorchs_devices() -> range:
    cuda = sys.modules.get("torch.cuda")
    return range(cuda.device_count() if cuda and cuda.is_initialized() else 0)


def _jaxs_statistics() -> list[Any]:
    clients = getattr(sys.modules.get("jax._src.xla_bridge"), "_backends", {}).values()
    cards = [device for client in clients for device in client.local_devices() if device.platform != "cpu"]
    return [card.memory_stats() or {} for card in cards]


def _bytes_in_the_drivers_pool(cuda: waiting.Driver, device: int) -> int:
    """Return what cudaMallocAsync has given out, or 0 where the driver or the card has no such pool."""
    pool, used = ctypes.c_void_p(), ctypes.c_uint64()
    if hasattr(cuda.library, "cuDeviceGetMemPool") and not cuda.library.cuDeviceGetMemPool(ctypes.byref(pool), device):
        cuda.library.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, ctypes.byref(used))
    return used.value
