"""The worker's part in the search for a leak of GPU memory. mxbench/sampling/memory.py has the method."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys

from .frameworks import waiting
from .procfs import children_of
from .session import Session

CU_MEMPOOL_ATTR_USED_MEM_CURRENT = 7


def empty_pool(session: Session) -> None:
    """Give MXNet's free blocks back to the card. A leak would use them up first, and MXNet does not count them."""
    if mx := sys.modules.get("mxnet"):
        waiting.drain()
        with contextlib.suppress(mx.MXNetError):  # it has no pool on the card
            mx.gpu(0).empty_cache()


def take_steps(session: Session, step: str, number: int) -> float:
    """Take exactly that many steps, each with the setup that asv would give it. Return the seconds of one."""
    return session.runner.take_steps(step, number)


def set_up(session: Session, step: str) -> None:
    """Prepare the next call, for `call` to make."""
    session.next_call = session.runner.next_call(step)


def call(session: Session) -> None:
    session.next_call()


def bytes_in_pools(session: Session, collects_garbage: bool) -> int:
    """Return what is in use inside the pools that count it. NVML sees only their large blocks, and JAX takes one
    block of most of the card at its start. A pool that draws on another is counted twice."""
    if collects_garbage:
        gc.collect()
    waiting.drain()
    modules, cuda = sys.modules, waiting.driver()
    devices = cuda.active_devices() if cuda else []
    used = sum(_bytes_in_the_drivers_pool(cuda, device) for device in devices if cuda)
    if "torch.cuda" in modules and modules["torch.cuda"].is_initialized():
        used += modules["torch.cuda"].memory_allocated()
    if "cupy" in modules and devices:
        used += modules["cupy"].get_default_memory_pool().used_bytes()
    for client in getattr(modules.get("jax._src.xla_bridge"), "_backends", {}).values():
        cards = [device for device in client.local_devices() if device.platform != "cpu"]
        used += sum((card.memory_stats() or {}).get("bytes_in_use", 0) for card in cards)
    return used


def _bytes_in_the_drivers_pool(cuda: waiting.Driver, device: int) -> int:
    """Return what cudaMallocAsync has given out, or 0 where the driver or the card has no such pool."""
    pool, used = ctypes.c_void_p(), ctypes.c_uint64()
    if hasattr(cuda.library, "cuDeviceGetMemPool") and not cuda.library.cuDeviceGetMemPool(ctypes.byref(pool), device):
        cuda.library.cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, ctypes.byref(used))
    return used.value


def hides_its_context(session: Session) -> bool:
    """Return whether a process that is on the card has no context that the clock can wait for. The driver lists
    none, so one that a library created and left current to no thread, or to another, is out of reach."""
    cuda = waiting.driver()
    return bool(cuda and cuda.is_started() and not cuda.synchronize() and not children_of(os.getpid()))
