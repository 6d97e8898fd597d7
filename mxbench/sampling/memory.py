"""GPU and host memory in warm steps, in a process that has run no other case. The pool keeps freed blocks.

The first step is left out: in it cuDNN's autotuning takes scratch memory, by the size of the card, and gives it
back (src/operator/nn/cudnn/cudnn_convolution-inl.h).
"""

import time
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass

from ..core.benchmark import Case
from ..core.metric import GPU_MEMORY, HOST_MEMORY
from ..core.reason import Reason
from ..core.units import readable
from ..machine.nvml import Card
from ..subject.code import Code
from ..worker import cache, leaks, session
from .gauges import Gauges, NoReading
from .launcher import Launcher
from .leak_search import NAMES, LeakSearch
from .workers import Fault, Worker

POLL_SECONDS = 0.002
WARM_STEPS = 3  # the pool can still grow in the first of them
AUTOTUNE = "MXNET_CUDNN_AUTOTUNE_DEFAULT"

HIDDEN_CONTEXT = (
    "its work on the card cannot be waited for, since it is in a CUDA context of its own that is not current between "
    "the calls. Use the primary context (cuDevicePrimaryCtxRetain), or leave the context current on the main thread"
)


class NotAwaited(Fault):
    """The clock could not wait for the case's work, so its times are not to be trusted either."""


@dataclass(frozen=True)
class Peak:
    series: str
    parts: Sequence[int]  # the bytes on each card, or on the host
    note: str = ""
    growth: float = 0  # bytes a step
    allocated: int | None = None  # the most that the framework had given out, where it counts that
    unseen: float = 0  # the growth below which a leak would not have shown

    @property
    def bytes(self) -> int:
        """Give the figure of the fullest card, which decides whether the case fits."""
        return max(self.parts)

    @property
    def leak(self) -> str:
        amount = readable(self.growth, "bytes")
        return f"{NAMES[self.series]} grows with every step, by about {amount}" if self.growth else ""


Peaks = Mapping[str, Peak | Fault]  # by series


class MemoryWatch:
    """Made before a fresh process opens the card, `read` after its first step, and asked for the `peaks` once the
    process has ended."""

    def __init__(self, cards: Sequence[Card], series: Collection[str]) -> None:
        self._series = series
        self._gauges = Gauges(cards if GPU_MEMORY in series else [])
        self._hides_its_context = False
        self._found: dict[str, Peak | Fault] = {}

    def read(self, worker: Worker, step: str, meanwhile: Callable[[], int] = int) -> None:
        """Read a warm step's peak memory, and look for a leak. The search may call `meanwhile`, to take other steps."""
        try:
            self._gauges.attach(worker.pid)
            self._read(worker, step, self._series, meanwhile)
        except NoReading as why:
            self._found[GPU_MEMORY], self._gauges = Fault(Reason.UNREADABLE, str(why)), Gauges([])
            if HOST_MEMORY in self._series:
                self._read(worker, step, [HOST_MEMORY], meanwhile)

    def _read(self, worker: Worker, step: str, series: Collection[str], meanwhile: Callable[[], int]) -> None:
        gauges, readings = self._gauges, list[Sequence[int]]()
        worker.call(leaks.forget_peaks)
        started = time.monotonic()
        with worker.watched(lambda: readings.append(gauges.read()), POLL_SECONDS):
            worker.call(session.sample, step, count=WARM_STEPS)
        seconds = (time.monotonic() - started) / WARM_STEPS
        allocated, on_the_host = worker.call(leaks.peaks)
        if GPU_MEMORY in series:
            self._hides_its_context = worker.call(leaks.hides_its_context)
            worker.call(leaks.empty_pool)
            seconds = min(seconds, worker.call(leaks.take_steps, step, 1))
            gauges.allow_a_fall()
        for name, leak in LeakSearch(worker, step, seconds, series, gauges.read).run(meanwhile).items():
            if name == HOST_MEMORY:
                self._found[name] = Peak(name, [on_the_host], leak.note, leak.growth, unseen=leak.unseen)
            else:
                parts = [max(of_a_card) for of_a_card in zip(*readings, strict=True)]
                note = "; ".join(filter(None, [gauges.note, leak.note]))
                self._found[name] = Peak(name, parts, note, leak.growth, allocated)

    def peaks(self) -> Peaks:
        try:
            self._gauges.confirm()
        except NoReading as why:
            return {**self._found, GPU_MEMORY: Fault(Reason.UNREADABLE, str(why))}
        # Only now is it certain that the process which NVML saw was ours.
        if self._hides_its_context and isinstance(self._found[GPU_MEMORY], Peak):
            raise NotAwaited(Reason.FAILED, HIDDEN_CONTEXT)
        return self._found


def peak_memory(launcher: Launcher, case: Case, code: Code, series: Collection[str], autotunes: bool = True) -> Peaks:
    """Measure a case's memory in a process that does nothing else.

    Autotuning picks an algorithm by a stopwatch, and two that nearly tie can need very different workspaces. So a
    comparison turns it off, unless it is the very setting that was asked for.
    """
    is_turned_off = launcher.card and not autotunes and AUTOTUNE not in launcher.asked
    if is_turned_off:
        launcher = launcher.variant(launcher.device, {AUTOTUNE: "0"})
    watch, step = MemoryWatch(launcher.cards, series), case.benchmark.main_step
    with launcher.built(case, code) as worker:
        worker.call(cache.overwrite_before_steps, False)
        if is_turned_off:
            worker.call(leaks.turn_autotuning_off)
        worker.call(session.sample, step)
        watch.read(worker, step)
    return watch.peaks()


def bare_context(launcher: Launcher, framework: str, code: Code) -> int:
    """Give the bytes that a process holds on a card once it has opened it. They are measured once for a launcher."""
    if framework not in launcher.bare_contexts:
        gauges = Gauges(launcher.cards[:1])
        try:
            with launcher.worker(framework, code, work="A bare context") as worker:
                worker.call(leaks.open_a_context)
                gauges.attach(worker.pid)
                (held,) = gauges.read()
            gauges.confirm()
        except (Fault, NoReading) as why:
            raise Fault(Reason.UNREADABLE, f"the memory of a bare context could not be read: {why}") from why
        launcher.bare_contexts[framework] = held
    return launcher.bare_contexts[framework]
