"""Timing steps on one core that other processes use too, without the time for which they had it."""

from __future__ import annotations

import contextlib
import os
import time
from typing import Sequence

from . import session
from .procfs import is_running
from .session import Session

SETTLING_SECONDS, MOST_SETTLINGS = 1e-4, 20


def sample_without_them(state: Session, step: str, number: int, threads: Sequence[int]) -> float:
    """Give the seconds of a step, less those that a neighbour surely took. All threads must be pinned to one core.

    While one of `threads` waited for the core, it ran either another thread of ours or a neighbour. So its wait, less
    all that our other threads used, was a neighbour's. A sleep counts in full, unless the step's work goes on
    meanwhile.
    """
    with contextlib.ExitStack() as stack:
        files = []
        for thread in threads:
            with contextlib.suppress(OSError):  # it has ended, or the kernel keeps no such count
                files.append(os.open(f"/proc/self/task/{thread}/schedstat", os.O_RDONLY))
                stack.callback(os.close, files[-1])
        # The kernel counts a wait when it ends, so one that is under way would be charged to the steps.
        for _ in range(MOST_SETTLINGS):
            if not any(is_running(thread) for thread in threads if thread != os.getpid()):
                break
            time.sleep(SETTLING_SECONDS)
        else:
            files = []
        start, used = time.perf_counter(), time.process_time()
        before = list(map(_ran_and_waited, files))
        timed = session.sample(state, step, number)[0] * number
        after = list(map(_ran_and_waited, files))
        used, whole = time.process_time() - used, time.perf_counter() - start
    taken = [(new[1] - old[1]) - (used - (new[0] - old[0])) for old, new in zip(before, after)]
    return min(timed, max(used, whole - max([0, *taken]))) / number


def _ran_and_waited(file: int) -> tuple[float, float]:
    ran, waited, _ = os.pread(file, 100, 0).split()
    return int(ran) / 1e9, int(waited) / 1e9
