"""Importing a module of benchmarks once, in a parent that then forks a worker for each of its cases.

A fork copies only the calling thread, shares every open file, and cannot use the parent's CUDA. So a parent is used
only if the import has left none of those behind. Otherwise each worker imports the module itself.
"""

from __future__ import annotations

import os
import random
import sys
import threading
from pathlib import Path

from ..core.benchmark import Benchmark
from . import building
from .frameworks import waiting
from .procfs import children_of, threads_of
from .session import Folders, Session, load


def import_module(
    session: Session, framework: str, device: str, folders: Folders, benchmark: Benchmark, cwd: str
) -> None:
    """Import a benchmark's module in the parent, and note whether that is still safe to fork. After an error it is
    not."""
    descriptors = _open_descriptors()
    load(session, framework, device, folders)
    building.import_shared(session, benchmark, cwd)
    session.random_state = random.getstate()
    session.is_fit_to_fork = _open_descriptors() <= descriptors and not _has_started_cuda() and _has_one_thread()


def is_fit_to_fork(session: Session, mxnet_has_one_thread: bool) -> bool:
    """Tell whether this worker's parent is safe to fork. After a fork, MXNet has only one thread of each kind."""
    return session.is_fit_to_fork and (mxnet_has_one_thread or "mxnet" not in sys.modules)


def _open_descriptors() -> set[str]:
    return {path.name for path in list(Path("/proc/self/fd").iterdir()) if os.path.lexists(path)}


def _has_started_cuda() -> bool:
    driver = waiting.driver()
    return bool(driver and driver.is_started())


def _has_one_thread() -> bool:
    """Tell whether this process has one thread and no child. A trial fork first has OpenBLAS end its thread pool."""
    if threading.active_count() > 1 or children_of(os.getpid()):
        return False
    child = os.fork()
    if not child:
        os._exit(0)
    os.waitpid(child, 0)
    return len(threads_of(os.getpid())) == 1
