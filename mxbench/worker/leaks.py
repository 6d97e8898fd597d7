"""The worker's part in reading memory and in the search for a leak. mxbench/sampling/memory.py has the method."""

from __future__ import annotations

import contextlib
import ctypes
import gc
import os
import sys
from pathlib import Path

from .frameworks import pools, waiting
from .procfs import children_of, memory_status, own_bytes
from .session import Session

RESET_PEAK = "5"  # what /proc/self/clear_refs takes for that


def open_a_context(session: Session) -> None:
    """Open a CUDA context on the first card, through the framework if we know it, and else through the driver."""
    if open_device := getattr(session.framework, "open_device", None):
        open_device(session.device)
    if not ((cuda := waiting.driver()) and cuda.active_devices()):
        cuda = waiting.Driver(ctypes, ctypes.CDLL("libcuda.so.1"))
        cuda.call("cuInit", 0)
        cuda.call("cuDevicePrimaryCtxRetain", ctypes.byref(ctypes.c_void_p()), 0)


def turn_autotuning_off(session: Session) -> None:
    """Turn cuDNN's autotuning off in PyTorch, so that no later `setup` can turn it on. MXNet has a variable for it."""
    if cudnn := sys.modules.get("torch.backends.cudnn"):
        cudnn.benchmark = False  # type: ignore[attr-defined]
        type(cudnn).benchmark = property(lambda _: False, lambda *_: None)  # type: ignore[attr-defined]


def forget_peaks(session: Session) -> None:
    """Begin the peaks anew, without what the build has left in the heap."""
    gc.collect()
    _trim_the_heap()
    pools.forget_peak()
    with contextlib.suppress(OSError):  # a sandbox may lack it, and the peak is then the process's whole life's
        Path("/proc/self/clear_refs").write_text(RESET_PEAK)


def peaks(session: Session) -> tuple[int | None, int]:
    """Return the most that the framework has given out on a card, and the most that was resident on the host."""
    status = memory_status(os.getpid())
    return pools.peak_bytes(), max(status["VmHWM"], status["VmRSS"]) - status["RssFile"]


def empty_pool(session: Session) -> None:
    """Give MXNet's free blocks back to the card. A leak would use them up first, and MXNet does not count them."""
    pools.empty_mxnets_pools()


def take_steps(session: Session, step: str, number: int) -> float:
    """Take exactly that many steps, each with the setup that asv would give it. Return the seconds of one."""
    return session.runner.take_steps(step, number)


def set_up(session: Session, step: str) -> None:
    """Prepare the next call, for `call` to make."""
    session.next_call = session.runner.next_call(step)


def call(session: Session) -> None:
    session.next_call()


def bytes_in_use(session: Session, collects_garbage: bool) -> tuple[int, int]:
    """Return what is in use in the libraries' pools on the cards, and on the host."""
    if collects_garbage:
        gc.collect()
    waiting.drain()
    _trim_the_heap()
    return pools.bytes_in_use(), own_bytes(os.getpid())


def _trim_the_heap() -> None:
    """Give malloc's free pages back. They would hide a leak, and a heap that fragments would look like one."""
    getattr(ctypes.CDLL(None), "malloc_trim", int)(0)


def hides_its_context(session: Session) -> bool:
    """Return whether a process that is on the card has no context that the clock can wait for. The driver lists
    none, so one that a library created and left current to no thread, or to another, is out of reach."""
    cuda = waiting.driver()
    return bool(cuda and cuda.is_started() and not cuda.synchronize() and not children_of(os.getpid()))
