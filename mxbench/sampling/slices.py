"""One long step on each side, interleaved in slices of a few milliseconds.

A shared CPU changes its speed several times within a long step, so whole steps that take turns meet different
machines. Here one process is stopped while the other runs, and each is timed for as long as it was let run.
"""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from time import perf_counter

from ..worker import slicing
from ..worker.procfs import is_running, threads_of
from ..worker.runner import Span
from .pausing import Pause
from .workers import Worker

SLICE_SECONDS = 0.006
SHORTEST_STEP_SECONDS = 0.03
MOST_SLICES = 2000  # after which a step runs on unsliced, so that one that hangs meets its time limit


def sliced_turn(workers: Sequence[Worker], pauses: Sequence[Pause], step: str) -> list[float]:
    """Give the seconds of one step for each worker. The workers are stopped before and after."""
    let_run: list[list[Span]] = [[] for _ in workers]
    steps: dict[int, Span] = {}  # of the workers that have ended theirs
    slices = 0
    for worker in workers:
        worker.begin(slicing.take_a_step, step)
    while running := [i for i in range(len(workers)) if i not in steps]:
        for i in running:
            started, slices = perf_counter(), slices + 1
            with pauses[i].lifted():
                has_ended = workers[i].has_answered(SLICE_SECONDS)
                while not has_ended and slices < MOST_SLICES and not _is_computing(workers[i]):
                    has_ended, slices = workers[i].has_answered(SLICE_SECONDS), slices + 1
                if has_ended or slices >= MOST_SLICES:
                    steps[i] = workers[i].answer()
            let_run[i].append(Span(started, perf_counter()))
    return [sum(map(steps[i].overlap, spans)) for i, spans in enumerate(let_run)]


def _is_computing(worker: Worker) -> bool:
    """Tell whether a worker may be stopped. A process that sleeps or waits for a disk is not stopped: its wait would
    pass in the other's time.

    A sleep that begins between this look and the signal is lost to that turn, so the look at sleep comes last.
    """
    with contextlib.suppress(OSError):
        if any(map(is_running, threads_of(worker.pid))):
            return "sleep" not in Path(f"/proc/{worker.pid}/wchan").read_text()
    return False
