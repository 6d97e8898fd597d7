"""The self-test's truths. They share no clock, loop or wait with timing.py, and no query with machine/."""

from __future__ import annotations

import ctypes
import math
import statistics
import time
import uuid

from .session import Session

BURSTS = 11
L2_CACHE_SIZE = 38


def loop(session: Session, seconds: float, cuda_events: bool = False) -> dict[str, float]:
    """Give the seconds a step, by the "clock" and by CUDA's "events", in a loop that lasts at least `seconds`."""
    events = []
    if cuda_events:
        import torch

        events = [torch.cuda.Event(enable_timing=True) for _ in range(2)]
    workload, count = session.workload, 1
    workload.forward()
    workload.arrays.read_back()
    while True:
        start = time.monotonic()
        if events:
            events[0].record()
        for _ in range(count):
            workload.forward()
        if events:
            events[1].record()
        workload.arrays.read_back()
        took = time.monotonic() - start
        if took >= seconds:
            by_events = {"events": events[0].elapsed_time(events[1]) / 1000 / count} if events else {}
            return {"clock": took / count, **by_events}
        count = math.ceil(count * (1.2 * seconds / took if took > seconds / 20 else 4))


def launches_alone(session: Session) -> float:
    """Give the seconds from a step's first launch until its result is there, without the pause that precedes it."""
    workload, seconds = session.workload, []
    for _ in range(BURSTS):
        time.sleep(workload.pause)
        start = time.monotonic()
        workload.launch()
        workload.arrays.read_back()
        seconds.append(time.monotonic() - start)
    return statistics.median(seconds)


def cache_bytes(session: Session) -> int:
    """Give the size of the card's L2 cache."""
    cuda, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
    cuda.cuInit(0)
    cuda.cuDeviceGetAttribute(ctypes.byref(size), L2_CACHE_SIZE, 0)
    return size.value


def card_in_use(session: Session) -> str:
    """Give the UUID of the card that this process uses, or nothing for the CPU."""
    return card_number(0) if session.workload.arrays.device == "gpu" else ""


def card_number(ordinal: int) -> str:
    """Give the UUID of the card that has this number, as CUDA numbers the cards for this process."""
    cuda, device, raw = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.create_string_buffer(16)
    get_uuid = getattr(cuda, "cuDeviceGetUuid_v2", None) or cuda.cuDeviceGetUuid
    failed = cuda.cuInit(0) or cuda.cuDeviceGet(ctypes.byref(device), ordinal) or get_uuid(raw, device)
    return "" if failed else str(uuid.UUID(bytes=raw.raw))
