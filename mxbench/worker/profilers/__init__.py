"""The frameworks' own profilers behind one interface. Unlike `frameworks`, these change none of a benchmark's modes."""

from __future__ import annotations

import importlib
import sys
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Callable


@dataclass(frozen=True)
class Span:
    """Times are in microseconds, on the profiler's clock."""

    name: str
    start: float
    end: float
    part: str = ""  # where an operator's call has several spans, what this one did
    is_call: bool = True  # true for one span of each call
    layer: str = ""


class Profiler:
    """For a benchmark that has imported no framework: it sees steps, and no operator."""

    sees_kernels = False  # True where each of its operators' spans is a kernel, which `part` names

    def __init__(self, folder: Path) -> None:
        self._trace = folder / "trace.json"
        self._steps: list[Span] = []

    def run(self, step: Callable[[], object]) -> None:
        start = perf_counter()
        step()
        self._steps.append(Span("step", start * 1e6, perf_counter() * 1e6))

    def watch_layers(self) -> bool:
        """From now on, name each operator's layer. Returns whether there is a graph that has any."""
        return False

    def stop(self) -> tuple[list[Span], list[Span]]:
        """Stop, and give the steps, and the operators."""
        return self._steps, []


def start(folder: Path) -> Profiler:
    for framework in ("mxnet", "torch"):
        if framework in sys.modules:
            return importlib.import_module(f"{__package__}.{framework}").Profiler(folder)
    return Profiler(folder)
