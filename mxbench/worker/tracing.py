"""Steps under CUPTI's tracing. mxbench/sampling/tracing.py has the method."""

from __future__ import annotations

from time import perf_counter

from ..core.errors import Skipped
from .cupti import Tracer
from .runner import covered
from .session import Session

# CUPTI converts the card's clock to the host's, which is not exact.
CLOCK_ERROR, CLOCK_ERROR_SECONDS = 0.02, 20e-6


def start(session: Session) -> None:
    session.tracer = session.tracer or Tracer()


def busy_seconds(session: Session, step: str, number: int) -> float:
    """Give the seconds of a step in which a kernel, a copy or a fill ran on any of the process's cards. `number` is
    that of the steps in one of its timings."""
    call, count = session.runner.next_timing(step, number)
    session.tracer.discard()
    started = perf_counter()
    call()
    seconds = perf_counter() - started
    busy = covered((each.start, each.end) for each in session.tracer.take()) / 1e9
    if busy > (1 + CLOCK_ERROR) * seconds + CLOCK_ERROR_SECONDS:
        raise Skipped("CUPTI's records add up to more than the step's own time")
    return busy / count
