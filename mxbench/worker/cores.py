"""Placing a worker's threads on cores."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path

from .session import Session


def pin(session: Session, python_core: int, engine_core: int) -> None:
    """Keep this thread on one core, and the framework's threads on the same or another."""
    for thread in (int(task.name) for task in Path("/proc/self/task").iterdir()):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(thread, [python_core if thread == os.getpid() else engine_core])
