"""The worker's part in timing a step that is stopped and resumed. mxbench/sampling/slices.py has the method."""

from __future__ import annotations

import sys
from time import perf_counter
from types import FrameType

from . import unawaited
from .runner import Span
from .session import Session

# The functions of `time` and `datetime` whose answers move on while a process is stopped.
CLOCKS = {"now", "utcnow"} | {
    name + unit for name in ("time", "monotonic", "perf_counter", "clock_gettime") for unit in ("", "_ns")
}
LONGEST_WATCH_SECONDS = 10.0


def can_be_sliced(session: Session, step: str) -> bool:
    """Take a step, and tell whether it would do the same work if it were stopped now and then. One that reads the wall
    clock may not: a loop that runs until a deadline would do less."""
    if not session.runner.times_single_calls_by_the_wall_clock:
        return False
    call, profiler, end = session.runner.next_call(step), sys.getprofile(), perf_counter() + LONGEST_WATCH_SECONDS
    is_safe = True

    def watch(frame: FrameType, event: str, function: object) -> None:
        nonlocal is_safe
        is_a_clock = event == "c_call" and getattr(function, "__name__", "") in CLOCKS
        if (is_a_clock and frame.f_globals.get("__package__") != __package__) or perf_counter() > end:
            is_safe = False
            sys.setprofile(None)

    sys.setprofile(watch)
    try:
        call()
    finally:
        sys.setprofile(profiler)
    return is_safe


def take_a_step(session: Session, step: str) -> Span:
    span = session.runner.span_of_a_step(step)
    unawaited.check()
    return span
