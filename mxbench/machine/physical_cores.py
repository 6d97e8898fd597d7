"""Giving each card cores of its own, since a call-bound case feels a busy host."""

import os
from collections.abc import Sequence
from pathlib import Path

ONE_CORE = (
    "Each card has one core, on which Python and the framework take turns, so call-bound cases can read slower than "
    "on one card."
)


def physical_cores() -> list[list[int]]:
    """List the CPUs that this process may use, with the hardware threads of one core together, by socket."""
    cores: dict[tuple[int, ...], list[int]] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        topology = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology")
        names = ("physical_package_id", "core_id")
        key = tuple(int((topology / name).read_text()) for name in names) if topology.is_dir() else (0, cpu)
        cores.setdefault(key, []).append(cpu)
    return [cores[key] for key in sorted(cores)]


def share_out(cores: Sequence[Sequence[int]], cards: int, threads: int) -> list[list[int]]:
    """Make equal shares of whole cores, for as many cards as can have a core for each thread, and at least for one."""
    count = max(1, min(cards, len(cores) // threads))
    each = len(cores) // count
    return [[cpu for core in cores[i * each : (i + 1) * each] for cpu in core] for i in range(count)]
