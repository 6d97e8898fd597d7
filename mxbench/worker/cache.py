"""Overwriting the cards' L2 cache before a step, so that the step finds none of its data there."""

from __future__ import annotations

import ctypes
from typing import TYPE_CHECKING

from .frameworks import waiting

if TYPE_CHECKING:
    from .session import Session

CACHE = "MXBENCH_CACHE"  # "warm" or "cold"
CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE = 38
FILLS = 2  # the buffer's size, in caches; the cache does not always evict its oldest line


class ColdCache:
    def __init__(self) -> None:
        self.is_on = True
        self._buffers: dict[int, tuple[ctypes.c_void_p, ctypes.c_size_t]] = {}  # by context

    def overwrite(self) -> None:
        """Wait for what is queued, fill a buffer in each context that the process has, and wait for that."""
        if not (self.is_on and waiting.drain() and (cuda := waiting.driver())):
            return
        for context in cuda.each_context():
            if context not in self._buffers:
                self._buffers[context] = _allocate(cuda)
            address, size = self._buffers[context]
            cuda.call("cuMemsetD8_v2", address, 0, size)
            cuda.call("cuCtxSynchronize")

    def release(self) -> None:
        if not (self._buffers and (cuda := waiting.driver())):
            return
        for context in cuda.each_context():
            if context in self._buffers:
                cuda.call("cuMemFree_v2", self._buffers[context][0])
        self._buffers.clear()


def _allocate(cuda: waiting.Driver) -> tuple[ctypes.c_void_p, ctypes.c_size_t]:
    device, cache_bytes, address = ctypes.c_int(), ctypes.c_int(), ctypes.c_void_p()
    cuda.call("cuCtxGetDevice", ctypes.byref(device))
    cuda.call("cuDeviceGetAttribute", ctypes.byref(cache_bytes), CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE, device)
    size = ctypes.c_size_t(FILLS * cache_bytes.value)
    cuda.call("cuMemAlloc_v2", ctypes.byref(address), size)
    return address, size


def overwrite_before_steps(session: Session, is_on: bool) -> None:
    """Suspend or resume a cold cache. With a warm one, this does nothing."""
    if session.cold_cache:
        session.cold_cache.is_on = is_on
        session.cold_cache.release()
