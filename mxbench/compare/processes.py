"""A process for each side, all alive at once and working one at a time."""

import contextlib
import random
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from ..core.benchmark import Case, OrdinaryBenchmark
from ..machine.idle_cores import SHARED, choose_cores
from ..sampling.workers import Worker
from ..worker import cores, neighbours, ordinary, session
from ..worker.timing import steps_in_a_sample
from .pausing import Pause
from .sides import Side
from .slices import sliced_turn

R = TypeVar("R")

LEAST_SHARE = 0.1  # of the processor time, below which threads count as idle


class Processes:
    """One for each side, called one at a time in an order that is drawn once, so that each always follows another."""

    def __init__(self, sides: Sequence[Side], cases: Sequence[Case], stack: contextlib.ExitStack) -> None:
        for side, case in zip(sides, cases, strict=True):
            side.open(case)
        started = {i: sides[i].start(cases[i], stack) for i in shuffled(len(sides))}
        self.order = shuffled(len(sides))
        self.is_pinned = False
        self._workers = [started[i] for i in range(len(sides))]
        self._is_ordinary = isinstance(cases[0].suite, OrdinaryBenchmark)
        self._may_pin = not self._is_ordinary and all(side.launcher.is_single_threaded for side in sides)
        self._busy_threads = 0  # the most that a side has kept busy
        self._busiest: list[list[int]] = []  # each side's two threads that used most time
        self._home_core: int | None = None
        self._pauses = [stack.enter_context(Pause(worker.pid)) for worker in self._workers]

    def each(self, work: Callable[[int, Worker], R]) -> list[R]:
        answers = {}
        for i in self.order:
            with self._pauses[i].lifted():
                if self._home_core is not None:
                    self._workers[i].begin(cores.move_to, self._home_core)
                answers[i] = work(i, self._workers[i])
        return [answers[i] for i in range(len(self._workers))]

    @contextlib.contextmanager
    def surveyed(self) -> Iterator[None]:
        """Learn which threads and processes the sides use in the calls that are made meanwhile."""
        before = self.each(lambda _, worker: worker.call(cores.processor_seconds))
        yield
        after = self.each(lambda _, worker: worker.call(cores.processor_seconds))
        self._busy_threads = max(map(_count_busy_threads, self._workers, before, after))
        self._busiest = [sorted(used.keys() - {cores.ENDED}, key=used.__getitem__)[-2:] for used in after]
        for pause in self._pauses:
            pause.find_descendants()

    def place(self) -> set[str]:
        """Give all sides the same cores, after a survey, unless that would hide work that they do in parallel.
        An ordinary benchmark is never pinned: it only begins each turn on the same core. Returns warnings."""
        if self._is_ordinary and self._busy_threads <= 1:
            self._home_core = choose_cores()[0]
        if not self._may_pin or self._busy_threads > 2:
            return set()
        python_core, engine_core = choose_cores()
        self.each(lambda _, worker: worker.call(cores.pin, python_core, engine_core))
        self.is_pinned = True
        return {SHARED} if python_core == engine_core else set()

    def turn_after_warming_up(self, step: str) -> list[float]:
        """Take a turn after a warm-up, which uses up what a side prepared while it waited."""

        def turn(_: int, worker: Worker) -> float:
            warm = worker.call(ordinary.warm_up) if self._is_ordinary else worker.call(session.warm_up, step)
            return worker.call(session.sample, step, steps_in_a_sample(warm.seconds))[0]

        return self.each(turn)

    def turn_on_a_shared_core(self, step: str, numbers: Sequence[int]) -> list[float]:
        return self.each(
            lambda i, worker: worker.call(neighbours.sample_without_them, step, numbers[i], self._busiest[i])
        )

    def sliced_turn(self, step: str) -> list[float]:
        return sliced_turn(self._workers, self._pauses, self.order, step)

    def turn(self, step: str, numbers: Sequence[int] | None = None) -> list[float]:
        return self.each(lambda i, worker: worker.call(session.sample, step, numbers[i] if numbers else 1)[0])


def shuffled(count: int) -> list[int]:
    return random.sample(range(count), count)


def _count_busy_threads(worker: Worker, before: dict[int, float], after: dict[int, float]) -> int:
    """Count a worker's busy threads, up to 3, from their processor times. Busy threads that have ended count as 3,
    since pinning would put the next such threads on Python's one core."""
    used = {thread: seconds - before.get(thread, 0) for thread, seconds in after.items()}
    least, ended = LEAST_SHARE * sum(used.values()), used.pop(cores.ENDED)
    others = sorted(seconds for thread, seconds in used.items() if thread != worker.pid)
    return 3 if ended + sum(others[:-1]) > least else 2 if sum(others) > least else 1
