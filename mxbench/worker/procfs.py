"""Reading a process's threads, children and memory from /proc. A process that has ended has none."""

from __future__ import annotations

import collections
import contextlib
import re
from pathlib import Path


def threads_of(pid: int) -> list[int]:
    with contextlib.suppress(OSError):
        return [int(task.name) for task in Path(f"/proc/{pid}/task").iterdir()]
    return []


def children_of(pid: int) -> list[int]:
    found: list[int] = []
    for thread in threads_of(pid):
        with contextlib.suppress(OSError):
            found += map(int, Path(f"/proc/{pid}/task/{thread}/children").read_text().split())
    return found


def is_running(thread: int | None) -> bool:
    """Tell whether a thread, or a process's main thread, is on a core or waits for one."""
    with contextlib.suppress(OSError):
        return Path(f"/proc/{thread}/task/{thread}/stat").read_bytes().rpartition(b") ")[2][:1] == b"R"
    return False


def memory_status(pid: int) -> collections.Counter[str]:
    """Give the bytes under each name in a process's status, such as VmRSS. What the kernel does not list is 0."""
    with contextlib.suppress(OSError):
        listed = re.findall(rb"^(\w+):\s+(\d+) kB$", Path(f"/proc/{pid}/status").read_bytes(), re.MULTILINE)
        return collections.Counter({name.decode(): 1024 * int(size) for name, size in listed})
    return collections.Counter()


def own_bytes(pid: int) -> int:
    """Give a process's resident memory without the pages of files, which depend on what the page cache holds."""
    status = memory_status(pid)
    return status["VmRSS"] - status["RssFile"]
