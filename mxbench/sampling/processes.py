"""The processes of a round, which are all alive at once and work one at a time."""

import contextlib
import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from ..core.clocks import Clocks
from ..machine.host_memory import has_room_for_another
from ..machine.idle_cores import SHARED, choose_cores
from ..worker import cores
from .process_run import Participant, ProcessRun
from .workers import Fault

R = TypeVar("R")

MOST_AT_ONCE = 16
LEAST_SHARE = 0.1  # of the processor time, below which threads count as idle


class Process:
    """A participant's worker, and what it has given so far. In company, it is stopped between its turns."""

    def __init__(self, participant: Participant, attributes: Mapping[str, Any], is_in_company: bool) -> None:
        self.participant = participant
        with contextlib.ExitStack() as stack:
            self.worker = participant.target.start(participant.case, stack, attributes)
            self.pause = stack.enter_context(self.worker.pause()) if is_in_company else None
            self.stack = stack.pop_all()
        self.call, self.run = self.worker.call, ProcessRun(self.worker.built)
        self.works_between_steps = False  # as one that prefetches does; it is known only in company
        self.first_clocks: Clocks | None = None  # during a warm-up, which may have taken all its timings
        self.busy_threads = 0
        self.busiest: list[int] = []  # the two threads that have used most time
        self.home_core: int | None = None  # on which it begins each turn

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        with self.pause.lifted() if self.pause else contextlib.nullcontext():
            if self.home_core is not None:
                self.worker.begin(cores.move_to, self.home_core)
            yield
            if self.home_core is not None:
                self.worker.answer()  # after a turn with no call, the move's answer would be taken for a later one's

    @contextlib.contextmanager
    def surveyed(self) -> Iterator[None]:
        """Learn which threads and child processes the calls of the block use."""
        before = self.call(cores.processor_seconds)
        yield
        after = self.call(cores.processor_seconds)
        self.busy_threads = _count_busy_threads(self.worker.pid, before, after)
        self.busiest = sorted(after.keys() - {cores.ENDED}, key=after.__getitem__)[-2:]
        if self.pause:
            self.pause.find_descendants()


class Processes(contextlib.ExitStack):
    """They take their turns in one random order, so that each always follows another, until a pacing shuffles it."""

    def __init__(self, drops_failures: bool) -> None:
        """With `drops_failures`, a process that fails is ended and the others go on. Otherwise its fault is raised."""
        super().__init__()
        self.all: list[Process] = []  # in the order of their participants
        self.order: list[Process] = []
        self.faults: dict[Participant, Fault] = {}
        self.use_a_card = self.is_pinned = self.share_a_core = False
        self._drops_failures = drops_failures

    @property
    def has_room(self) -> bool:
        return len(self.all) < MOST_AT_ONCE and has_room_for_another([each.worker.pid for each in self.all])

    @property
    def are_placed(self) -> bool:
        """Tell whether all have been given the same cores."""
        return self.is_pinned or all(each.home_core is not None for each in self.all)

    def start(self, participants: Sequence[Participant], attributes: Mapping[str, Any], is_in_company: bool) -> None:
        started = {}
        for participant in random.sample(participants, len(participants)):
            with self._guarded(participant):
                started[participant] = Process(participant, attributes, is_in_company)
                self.push(started[participant].stack)
        self.all += [started[participant] for participant in participants if participant in started]
        self.shuffle()

    def shuffle(self) -> None:
        self.order = random.sample(self.all, len(self.all))

    def each(self, work: Callable[[Process], R], only: Callable[[Process], object] = lambda _: True) -> list[R]:
        """Give each process one turn for this work. The answers are in the order of the participants."""
        answers = {}
        for process in list(filter(only, self.order)):
            with self._guarded(process.participant), process.turn():
                answers[process] = work(process)
        return [answers[process] for process in self.all if process in answers]

    def finish(self) -> None:
        """End the processes one by one. That checks whose code each has run, so it can fail too."""
        for process in list(self.all):
            with self._guarded(process.participant):
                process.stack.close()

    @contextlib.contextmanager
    def _guarded(self, participant: Participant) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            if not self._drops_failures:
                raise
            self.faults[participant] = fault
            for process in [process for process in self.all if process.participant is participant]:
                process.stack.__exit__(type(fault), fault, fault.__traceback__)
                self.all.remove(process)
                self.order.remove(process)

    def place_on_cores(self) -> None:
        """Give all the same cores, unless that would hide work that they do in parallel. A benchmark that chooses its
        own threads is never pinned: it only begins each turn on the same core."""
        participants, busy = [each.participant for each in self.all], max(each.busy_threads for each in self.all)
        if not all(each.case.benchmark.has_fixed_threads for each in participants):
            home_core = choose_cores()[0] if busy <= 1 else None
            for process in self.all:
                process.home_core = home_core
        elif busy <= 2 and all(each.target.launcher.is_single_threaded for each in participants):
            python_core, engine_core = choose_cores()
            self.each(lambda process: process.call(cores.pin, python_core, engine_core))
            self.is_pinned, self.share_a_core = True, python_core == engine_core
            for process in self.all:
                process.run.warnings |= {SHARED} if self.share_a_core else set()


def _count_busy_threads(pid: int, before: dict[int, float], after: dict[int, float]) -> int:
    """Count a worker's busy threads, up to 3, from their processor times. Busy threads that have ended count as 3,
    since pinning would put the next such threads on Python's one core."""
    used = {thread: seconds - before.get(thread, 0) for thread, seconds in after.items()}
    least, ended = LEAST_SHARE * sum(used.values()), used.pop(cores.ENDED)
    others = sorted(seconds for thread, seconds in used.items() if thread != pid)
    return 3 if ended + sum(others[:-1]) > least else 2 if sum(others) > least else 1
