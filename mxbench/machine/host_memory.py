"""How much host memory there is, and how much of it this process may take."""

import os
import resource
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import psutil


class Allowance(NamedTuple):
    bytes: int
    name: str


def physical_bytes() -> int:
    return psutil.virtual_memory().total


def allowance(root: Path = Path("/")) -> Allowance:
    """Find the tightest limit on this process's memory."""
    return min([Allowance(physical_bytes(), "this machine's memory"), *_ulimits(), *_cgroups(root)])


def has_room_for_another(processes: Sequence[int]) -> bool:
    """Tell whether these and one more, twice as large as the largest, would fill less than half of what there is."""
    sizes = [_resident_bytes(pid) for pid in processes]
    if not sizes:
        return True
    free = psutil.virtual_memory().available + sum(sizes)
    return sum(sizes) + 2 * max(sizes) < min([free, *(limit.bytes for limit in _cgroups(Path("/")))]) / 2


def _resident_bytes(pid: int) -> int:
    try:
        return psutil.Process(pid).memory_info().rss
    except psutil.NoSuchProcess:
        return 0


def _ulimits() -> Iterator[Allowance]:
    """List what the shell's limits leave. They count address space, of which the libraries have already taken much."""
    memory = psutil.Process().memory_info()
    for kind, flag, used in ((resource.RLIMIT_AS, "-v", memory.vms), (resource.RLIMIT_DATA, "-d", memory.data)):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield Allowance(max(0, limit - used), f"the memory that `ulimit {flag}` leaves")


def _cgroups(root: Path) -> Iterator[Allowance]:
    """List the limits of control groups of version 1 and 2. A scheduler puts its own on a group above the process's."""
    memberships = root / "proc/self/cgroup"
    for line in memberships.read_text().splitlines() if memberships.exists() else ():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        mount, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        for folder in (Path(group), *Path(group).parents):
            file = root / "sys/fs/cgroup" / mount / folder.relative_to("/") / name
            if os.access(file, os.R_OK) and (limit := file.read_text().strip()).isdigit():
                yield Allowance(int(limit), "the memory that this job or container may use")
