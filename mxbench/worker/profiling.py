"""Steps under the framework's profiler. A process that has done this times nothing afterwards."""

from __future__ import annotations

import bisect
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from . import profilers
from .cupti import Tracer, readable_name
from .profilers import Span
from .session import Session


@dataclass(frozen=True)
class ProfiledStep:
    whole: Span
    operators: list[Span]
    kernels: list[Span] = field(default_factory=list)  # with the copies and fills


class Profiling:
    def __init__(self) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="mxbench-")  # MXNet deletes the file that it is given
        self.profiler = profilers.start(Path(self.folder.name))
        self.kernels: list[list[Span]] = []  # of each step, from its start, where we trace them ourselves


def start(session: Session, traces: bool) -> None:
    """Start the profiler. If the process `traces`, its kernels are recorded too. PyTorch's profiler does that itself,
    and CUPTI serves only one."""
    session.profiling = Profiling()
    if traces and not session.profiling.profiler.sees_kernels:
        session.tracer = Tracer()


def take_step(session: Session, step: str) -> None:
    call, tracer, profiler = session.runner.next_call(step), session.tracer, session.profiling.profiler
    if not tracer:
        profiler.run(call)
        return
    tracer.discard()
    started = tracer.now()
    profiler.run(call)
    session.profiling.kernels.append(
        [Span(each.name, (each.start - started) / 1e3, (each.end - started) / 1e3) for each in tracer.take()]
    )


def watch_layers(session: Session) -> bool:
    return session.profiling.profiler.watch_layers()


def stop(session: Session) -> list[ProfiledStep]:
    """Stop the profiler, and give the steps. What ran between the steps, such as a benchmark's setup, is left out."""
    with session.profiling.folder:
        steps, operators = session.profiling.profiler.stop()
    operators.sort(key=lambda span: span.start)
    starts = [span.start for span in operators]
    found = []
    for place, step in enumerate(steps):
        its_own = operators[bisect.bisect_left(starts, step.start) : bisect.bisect_left(starts, step.end)]
        found.append(ProfiledStep(step, its_own, _kernels(session, place, step, its_own)))
    return found


def _kernels(session: Session, place: int, step: Span, operators: list[Span]) -> list[Span]:
    """Give a step's kernels, on the profiler's clock."""
    if session.profiling.profiler.sees_kernels:
        return [Span(readable_name(each.part), each.start, each.end) for each in operators]
    traced = session.profiling.kernels[place] if session.tracer else []
    return [Span(readable_name(each.name), step.start + each.start, step.start + each.end) for each in traced]
