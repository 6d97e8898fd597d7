"""Choosing the CPU cores on which the sides take their turns.

All sides get the same cores, and so the same neighbours. Python and MXNet's engine get one each, so that
queueing still overlaps computing as it does in a plain loop. Where other processes leave no two cores idle,
waking a thread across cores adds more noise than a budget can average out, so both share one.
"""

import os
import random
import time
from dataclasses import dataclass
from pathlib import Path

WATCH_SECONDS = 0.1  # ten of the kernel's ticks
FRESH_SECONDS = 3.0
IDLE = 0.5

SHARED = (
    "No two cores were idle, so each side ran on one. Python's queueing then adds to a step's time "
    "where it would overlap with it, so a change in the number of operators counts for more than on an idle machine."
)


@dataclass
class _Survey:
    idle: list[int]
    taken: float


_last = _Survey([], float("-inf"))


def choose_cores() -> tuple[int, int]:
    """Python's and the engine's. Call it while our own processes rest."""
    allowed = sorted(os.sched_getaffinity(0))
    if time.monotonic() - _last.taken > FRESH_SECONDS:
        before = _idle_seconds()
        time.sleep(WATCH_SECONDS)
        after = _idle_seconds()
        _last.idle = [core for core in allowed if after.get(core, 0) - before.get(core, 0) >= IDLE * WATCH_SECONDS]
        _last.taken = time.monotonic()
    if len(_last.idle) >= 2:
        python_core, engine_core = random.sample(_last.idle, 2)
        return python_core, engine_core
    core = random.choice(_last.idle or allowed)
    return core, core


def _idle_seconds() -> dict[int, float]:
    """Time that a hypervisor took counts as idle: choosing another core would not avoid it."""
    rows = [line.split() for line in Path("/proc/stat").read_text().splitlines()]
    cores = [row for row in rows if row[0].startswith("cpu") and row[0] != "cpu"]
    return {int(row[0][3:]): sum(map(int, row[4:6] + row[8:9])) / os.sysconf("SC_CLK_TCK") for row in cores}
