"""GPU memory in warm steps, in a process that has run no other case. The pool keeps freed blocks.

The first step is left out: in it cuDNN's autotuning takes scratch memory, by the size of the card, and gives it
back (src/operator/nn/cudnn/cudnn_convolution-inl.h).
"""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from ..core.benchmark import Case
from ..core.reason import Reason
from ..core.units import readable
from ..machine.nvml import Card
from ..subject.code import Code
from ..worker import leaks, session
from .gauges import Baseline, NoReading, choose_gauge
from .launcher import Launcher
from .workers import Fault, Worker

POLL_SECONDS = 0.002
WARM_STEPS = 3  # the pool can still grow in the first of them

# NVML counts in pages, so a small leak shows only over many steps. Large leaks show in short windows, before they
# fill the card.
PAGE_BYTES = 2 * 2**20
SHORT_WINDOW_STEPS = (1, 8, 64)
# The long window has as many steps as fit its usual time, within these bounds. The fewest fill a page at 64 KiB a step.
FEWEST_STEPS, MOST_STEPS = 36, 512
USUAL_WINDOW_SECONDS, LONGEST_WINDOW_SECONDS = 0.5, 10.0
SMALLEST_LEAK_BYTES = PAGE_BYTES // MOST_STEPS  # a step; a pool's own count would show a kept loss value too
RISES = 5  # in a row; a pool that meets a new peak now and then does not get that far
SPARE_BYTES = 512 * 2**20  # that may leak while a setup's part is told from the call's

SETUP_LEAKS = "its setup keeps GPU memory each time it runs"
HIDDEN_CONTEXT = (
    "its work on the card cannot be waited for, since it is in a CUDA context of its own that is not current between "
    "the calls. Use the primary context (cuDevicePrimaryCtxRetain), or leave the context current on the main thread"
)


class NotAwaited(Fault):
    """The clock could not wait for the case's work, so its times are not to be trusted either."""


@dataclass(frozen=True)
class Peak:
    bytes: int
    note: str = ""
    growth: float = 0  # bytes a step
    cold_start: float = field(default=0, compare=False)  # the seconds of that process's first step

    @property
    def leak(self) -> str:
        return f"GPU memory grows with every step, by about {readable(self.growth, 'bytes')}" if self.growth else ""


class MemoryWatch:
    """Made before a fresh process opens the card, `read` after its first step, and asked for the `peak` once the
    process has ended."""

    def __init__(self, card: Card) -> None:
        self._card, self._baseline = card, Baseline.of(card)
        self._hides_its_context = False
        self._found: tuple[Peak, Callable[[], None]] | Fault = Fault(Reason.UNREADABLE, card.fault)

    def read(self, worker: Worker, step: str) -> None:
        if self._card.fault:
            return
        readings: list[int] = []
        try:
            gauge, started = choose_gauge(self._card, worker.pid, self._baseline), time.monotonic()
            with worker.watched(lambda: readings.append(gauge.read()), POLL_SECONDS):
                worker.call(session.sample, step, count=WARM_STEPS)
            seconds = (time.monotonic() - started) / WARM_STEPS
            self._hides_its_context = worker.call(leaks.hides_its_context)
            worker.call(leaks.empty_pool)
            seconds = min(seconds, worker.call(leaks.take_steps, step, 1))
            gauge.allow_a_fall()
            growth, note = _LeakSearch(worker, step, gauge.read, seconds).run()
            self._found = Peak(max(readings), "; ".join(filter(None, [gauge.note, note])), growth), gauge.confirm
        except NoReading as why:
            self._found = Fault(Reason.UNREADABLE, str(why))

    def peak(self) -> Peak:
        if isinstance(self._found, Fault):
            raise self._found
        peak, confirm = self._found
        try:
            confirm()
        except NoReading as why:
            raise Fault(Reason.UNREADABLE, str(why)) from why
        if self._hides_its_context:  # only now is it certain that the process which NVML saw was ours
            raise NotAwaited(Reason.FAILED, HIDDEN_CONTEXT)
        return peak


def peak_memory(launcher: Launcher, card: Card, case: Case, code: Code) -> Peak:
    """Measure a case's GPU memory in a process that does nothing else."""
    if card.fault:
        raise Fault(Reason.UNREADABLE, card.fault)
    watch, step = MemoryWatch(card), case.benchmark.main_step
    with launcher.built(case, code) as worker:
        (first,) = worker.call(session.sample, step)
        watch.read(worker, step)
    return replace(watch.peak(), cold_start=first)


@dataclass(frozen=True)
class _Level:
    """A process's GPU memory between two steps, as NVML counts it and as the libraries' pools do."""

    on_the_card: int
    in_pools: int

    def rise_since(self, earlier: "_Level") -> int:
        return max(self.on_the_card - earlier.on_the_card, self.in_pools - earlier.in_pools)


class _LeakSearch:
    """Looks for memory that rises in one window of steps after another."""

    def __init__(self, worker: Worker, step: str, read_card: Callable[[], int], step_seconds: float) -> None:
        self._worker, self._step, self._read_card = worker, step, read_card
        self._steps_in_a_call = max(1, int(USUAL_WINDOW_SECONDS / step_seconds))  # since a call has a timeout
        wanted = min(max(self._steps_in_a_call, FEWEST_STEPS), MOST_STEPS)
        self._long_window = min(wanted, max(1, int(LONGEST_WINDOW_SECONDS / step_seconds)))

    def run(self) -> tuple[float, str]:
        """Return the bytes that a step leaks, and a note on what else was found or could not be."""
        growth, window = self._growth()
        if growth and self._worker.built.sets_up_each_call:
            steps = max(window, min(FEWEST_STEPS, self._long_window, math.ceil(SPARE_BYTES / growth)))
            in_setups, in_calls = self._rises_in_setups_and_calls(steps)
            if in_setups > 0:
                return (min(growth, in_calls / steps) if in_calls >= SMALLEST_LEAK_BYTES * steps else 0), SETUP_LEAKS
        if not growth and self._long_window < FEWEST_STEPS:
            unseen = readable(PAGE_BYTES / self._long_window, "bytes")
            return 0, f"the steps are so long that a leak of under {unseen} a step could be missed"
        return growth, ""

    def _growth(self) -> tuple[float, int]:
        """Return the bytes a step, and the window in which they showed. A window that shows no rise is continued as
        the first of the next length, so a case that does not leak takes one long window's steps in all."""
        start, taken = self._level(), 0
        for window in (*(steps for steps in SHORT_WINDOW_STEPS if steps < self._long_window), self._long_window):
            first, least = start, SMALLEST_LEAK_BYTES * window if window == self._long_window else PAGE_BYTES
            for _ in range(RISES):
                self._take_steps(window - taken)
                level = self._level()
                if level.rise_since(start) < least:
                    taken = window
                    break
                start, taken = level, 0
            else:
                return start.rise_since(first) / (RISES * window), window
        return 0, 0

    def _rises_in_setups_and_calls(self, steps: int) -> tuple[int, int]:
        """Tell what an ordinary benchmark's setup keeps, which is no leak of its step, from what its call keeps."""
        in_setups, in_calls, after_the_call = 0, 0, self._level(collects_garbage=False)
        for _ in range(steps):
            self._worker.call(leaks.set_up, self._step)
            after_the_setup = self._level(collects_garbage=False)
            in_setups += after_the_setup.rise_since(after_the_call)
            self._worker.call(leaks.call)
            after_the_call = self._level(collects_garbage=False)
            in_calls += after_the_call.rise_since(after_the_setup)
        return in_setups, in_calls

    def _take_steps(self, number: int) -> None:
        for done in range(0, number, self._steps_in_a_call):
            self._worker.call(leaks.take_steps, self._step, min(self._steps_in_a_call, number - done))

    def _level(self, collects_garbage: bool = True) -> _Level:
        in_pools = self._worker.call(leaks.bytes_in_pools, collects_garbage)
        return _Level(self._read_card(), in_pools)
