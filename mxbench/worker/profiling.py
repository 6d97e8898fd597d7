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
        self.by_cupti: list[tuple[int, int]] = []  # when each step began and ended, where we trace its kernels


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
    started = tracer.now()  # the records are taken at the end, since the first launch after that is slow
    profiler.run(call)
    session.profiling.by_cupti.append((started, tracer.now()))


def watch_layers(session: Session) -> bool:
    return session.profiling.profiler.watch_layers()


def stop(session: Session) -> list[ProfiledStep]:
    """Stop the profiler, and give the steps. What ran between the steps, such as a benchmark's setup, is left out."""
    with session.profiling.folder:
        steps, operators = session.profiling.profiler.stop()
    operators.sort(key=lambda span: span.start)
    starts = [span.start for span in operators]
    by_step = [
        operators[bisect.bisect_left(starts, step.start) : bisect.bisect_left(starts, step.end)] for step in steps
    ]
    if session.profiling.profiler.sees_kernels:
        kernels = [[Span(readable_name(each.part), each.start, each.end) for each in its_own] for its_own in by_step]
    else:
        kernels = _traced_kernels(session, steps) if session.tracer else [[] for _ in steps]
    return list(map(ProfiledStep, steps, by_step, kernels))


def _traced_kernels(session: Session, steps: list[Span]) -> list[list[Span]]:
    """Give each step's kernels, on the profiler's clock."""
    activities = sorted(session.tracer.take(), key=lambda each: each.start)
    starts, found = [each.start for each in activities], []
    for step, (began, ended) in zip(steps, session.profiling.by_cupti):
        its_own = activities[bisect.bisect_left(starts, began) : bisect.bisect_left(starts, ended)]
        spans = ((each.name, (each.start - began) / 1e3, (each.end - began) / 1e3) for each in its_own)
        found.append([Span(readable_name(name), step.start + start, step.start + end) for name, start, end in spans])
    return found
