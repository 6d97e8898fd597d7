"""Steps under the framework's profiler. A process that has done this times nothing afterwards."""

from __future__ import annotations

import bisect
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import profilers
from .profilers import Span
from .session import Session


@dataclass(frozen=True)
class ProfiledStep:
    whole: Span
    operators: list[Span]


class Profiling:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="mxbench-")  # MXNet deletes the file that it is given
        self.profiler = profilers.start(Path(self.folder.name))


def start(session: Session) -> None:
    session.profiling = Profiling()


def take_step(session: Session, step: str) -> None:
    session.profiling.profiler.run(session.runner.next_call(step))


def watch_layers(session: Session) -> bool:
    return session.profiling.profiler.watch_layers()


def stop(session: Session) -> list[ProfiledStep]:
    """Stop the profiler, and give the steps. What ran between the steps, such as a benchmark's setup, is left out."""
    with session.profiling.folder:
        steps, operators = session.profiling.profiler.stop()
    operators.sort(key=lambda span: span.start)
    starts = [span.start for span in operators]
    return [
        ProfiledStep(step, operators[bisect.bisect_left(starts, step.start) : bisect.bisect_left(starts, step.end)])
        for step in steps
    ]
