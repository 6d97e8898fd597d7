"""Telling an import that fails because the commit is older than the benchmark from one that is a fault."""

from __future__ import annotations

import contextlib
import re
import traceback
from typing import Iterator

from ..core.errors import Missing


@contextlib.contextmanager
def importing_benchmarks() -> Iterator[None]:
    """Treat a failed import as missing. Benchmarks come from the working tree, and an old commit may lack a name."""
    try:
        yield
    except ImportError as error:
        raise Missing(f"the benchmark does not import at this commit: {_without_its_path(error)}") from error


@contextlib.contextmanager
def importing_workloads() -> Iterator[None]:
    """Treat a module of bench_models that the commit lacks as missing, unless another of them has asked for it."""
    try:
        yield
    except ImportError as error:
        importers = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if not _is_a_workloads(error.name or "") or any(map(_is_a_workloads, importers)):
            raise
        if isinstance(error, ModuleNotFoundError):
            raise Missing(f"this commit has no {error.name}") from error
        raise Missing(f"the workload does not import at this commit: {_without_its_path(error)}") from error


def _is_a_workloads(module: str) -> bool:
    return module.partition(".")[0] == "bench_models"


def _without_its_path(error: ImportError) -> str:
    """Give the message without the module's path, which may be private."""
    return re.sub(r" \(/.*\)$", "", str(error))
