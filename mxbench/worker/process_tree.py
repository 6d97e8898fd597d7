"""Leaving no process behind, after `kill -9` too.

As a script it runs a command in that way: `python process_tree.py PARENT_PID COMMAND...`.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36


def die_with(parent: int, by: int = signal.SIGKILL) -> None:
    """Have the kernel send this process a signal when its parent ends."""
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, by)
    if os.getppid() != parent:
        os._exit(1)


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own parent ends, so that even a daemon can be found."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)


def guard_descendants(parent: int) -> None:
    """End all descendants on SIGTERM or when `parent` ends."""
    adopt_orphans()
    signal.signal(signal.SIGTERM, lambda *_: leave(1))
    die_with(parent, by=signal.SIGTERM)


def leave(status: int) -> NoReturn:
    end_descendants()
    os._exit(status)


def end_descendants() -> None:
    """End all descendants, a generation at a time: the children of each one that is ended become ours."""
    with contextlib.suppress(ChildProcessError):  # none is left
        while True:
            os.waitpid(-1, os.WNOHANG)
            children = _children()
            for child in children:
                os.kill(child, signal.SIGKILL)
            for child in children:
                os.waitpid(child, 0)


def _children() -> list[int]:
    found = []
    for status in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended meanwhile
            parent = int((status / "stat").read_bytes().rpartition(b")")[2].split()[1])
            if parent == os.getpid():
                found.append(int(status.name))
    return found


if __name__ == "__main__":
    guard_descendants(int(sys.argv[1]))
    leave(subprocess.call(sys.argv[2:]))
