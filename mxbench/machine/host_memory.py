"""How much host memory there is, and how much of it this process may take."""

import os
import re
import resource
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

PAGE_BYTES = os.sysconf("SC_PAGE_SIZE")


class Allowance(NamedTuple):
    bytes: int
    name: str


def physical_bytes() -> int:
    return os.sysconf("SC_PHYS_PAGES") * PAGE_BYTES


def allowance(root: Path = Path("/")) -> Allowance:
    """The tightest limit."""
    return min([Allowance(physical_bytes(), "this machine's memory"), *_ulimits(), *_cgroups(root)])


def has_room_for_another(processes: Sequence[int]) -> bool:
    """Whether these and one more, twice as large as the largest, would fill less than half of what there is."""
    sizes = [_resident_bytes(pid) for pid in processes]
    if not sizes:
        return True
    available = re.search(r"MemAvailable: +(\d+) kB", Path("/proc/meminfo").read_text())
    free = int(available[1]) * 1024 + sum(sizes) if available else physical_bytes()
    return sum(sizes) + 2 * max(sizes) < min([free, *(limit.bytes for limit in _cgroups(Path("/")))]) / 2


def _resident_bytes(pid: int) -> int:
    try:
        return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * PAGE_BYTES
    except OSError:  # it has ended
        return 0


def _ulimits() -> Iterator[Allowance]:
    """These count address space, of which the libraries have already taken much."""
    pages = Path("/proc/self/statm").read_text().split()
    for kind, flag, used in ((resource.RLIMIT_AS, "-v", pages[0]), (resource.RLIMIT_DATA, "-d", pages[5])):
        limit = resource.getrlimit(kind)[0]
        if limit != resource.RLIM_INFINITY:
            yield Allowance(max(0, limit - int(used) * PAGE_BYTES), f"the memory that `ulimit {flag}` leaves")


def _cgroups(root: Path) -> Iterator[Allowance]:
    """Of version 1 and 2. A scheduler puts its limit on a group above the process's own."""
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
