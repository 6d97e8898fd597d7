"""The time for which the card is busy in a step. Tracing slows launches, so a process does it last."""

import functools
import statistics
import time
from collections.abc import Sequence

from ..core.reason import Reason
from ..worker import session, tracing
from .card_watch import CardWatch
from .failures import held_back
from .launcher import check_origin
from .process_run import Sample
from .processes import Process, Processes
from .workers import Fault

SECONDS, MOST_TURNS = 0.02, 9  # for each step
# GPU time and the step's time come from different steps, so where the card is always busy either can be the longer.
LARGEST_EXCESS = 1.05
RESOLUTION_SECONDS = 1e-6  # on some cards, the clock that dates a record moves about once a microsecond
NO_WORK = "CUPTI saw no work on the card in this process's step"


def trace(processes: Processes, watch: CardWatch) -> None:
    """Fill `busy` in each process's run. The processes take turns, step by step. Whatever goes wrong here costs only
    these figures, so all else about a process is checked first."""
    steps = processes.all[0].participant.traced if processes.all and watch.is_used else ()
    if not steps:
        return
    processes.each(_spend)
    try:
        with held_back():
            processes.each(lambda process: process.call(tracing.start))
            for step in steps:
                if len(processes.all) == 1:  # sides that take turns meet the same clock, whatever it is
                    processes.each(functools.partial(_warm_up, step))
                _trace_step(processes, step, watch)
    except Fault as fault:
        for process in processes.all:
            process.run.busy = dict.fromkeys(steps, as_untraced(fault)) | process.run.busy


def as_untraced(fault: Fault) -> Fault:
    """Make a fault under tracing a reason for n/a, since it says nothing of the case."""
    return Fault(Reason.UNREADABLE, str(fault) if fault.not_available else f"under CUPTI's tracing, {fault}")


def check_against_the_step(busy: Sequence[float], timed: Sequence[float]) -> None:
    """Refuse a GPU time that the untraced step could not hold. Tracing has then slowed the kernels themselves."""
    if statistics.median(busy) > LARGEST_EXCESS * statistics.median(timed):
        raise Fault(Reason.UNREADABLE, "under CUPTI's tracing, the card was busy for longer than the step takes")


def _spend(process: Process) -> None:
    check_origin(process.worker, process.participant.target.code)
    process.worker.is_spent = True


def _warm_up(step: str, process: Process) -> None:
    """Warm a step up, unless the process has just timed it."""
    if step not in process.run.warm:
        process.call(session.warm_up, step, process.participant.earlier(step))


def _trace_step(processes: Processes, step: str, watch: CardWatch) -> None:
    turns, end = list[list[float]](), time.monotonic() + SECONDS
    with watch.during_calls_to(processes.all):
        while not turns or (len(turns) < MOST_TURNS and time.monotonic() < end):
            turns.append(processes.each(functools.partial(_busy_seconds, step)))
    disturbances = watch.take_disturbances()
    for process, timings in zip(processes.all, zip(*turns, strict=True), strict=True):
        sample = Sample(list(timings), disturbances=disturbances, clocks=watch.clocks_of(process))
        process.run.busy[step] = sample if sample.value else Fault(Reason.UNSUPPORTED, NO_WORK).of(process.worker.side)


def _busy_seconds(step: str, process: Process) -> float:
    warm = process.run.warm.get(step)
    return process.call(tracing.busy_seconds, step, warm.number if warm else 1)
