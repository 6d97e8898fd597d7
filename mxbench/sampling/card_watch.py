"""Watching the cards while the processes of a round work."""

import collections
import contextlib
import functools
import math
import time
from collections.abc import Iterator, Sequence

from ..core.clocks import Clocks, typical
from ..machine.nvml import NEIGHBOUR
from .gauges import Baseline
from .process_run import Participant
from .processes import Process

CLOCK_SECONDS = 0.02  # between two readings of the clocks, for each process
NEIGHBOUR_SECONDS = 0.1  # listing the processes costs more


class CardWatch:
    """Watches the cards during a round: whether the cases use them, at which clocks, and what disturbs them. Make it
    before the cases' processes start."""

    def __init__(self, participants: Sequence[Participant]) -> None:
        self._ours = collections.Counter(card for each in participants for card in each.target.launcher.cards)
        self.is_used = bool(self._ours) and all(each.case.benchmark.declares_its_device for each in participants)
        self._baselines = {} if self.is_used else {card: Baseline.of(card) for card in self._ours}
        self._found: set[str] = set()
        self._clocks: dict[Process, list[Clocks]] = collections.defaultdict(list)
        self._looked: dict[Process, float] = {}
        self._listed = -math.inf

    @contextlib.contextmanager
    def during_calls_to(self, processes: Sequence[Process]) -> Iterator[None]:
        """Look while a process works, or as its call ends. Once the card is idle, its clock and the reasons for it
        say nothing of the timing."""
        self._clocks.clear()
        self._looked.clear()
        with contextlib.ExitStack() as stack:
            for process in processes if self._ours else ():
                stack.enter_context(process.worker.watched(functools.partial(self._look, process), CLOCK_SECONDS))
            yield
        self._list_processes()

    def take_disturbances(self) -> frozenset[str]:
        """Return the warnings that have come up since the last call."""
        found, self._found = self._found, set()
        return frozenset(found)

    def clocks_of(self, process: Process) -> Clocks | None:
        """Give the clocks during a process's calls in the latest block."""
        return typical(self._clocks[process])

    def _look(self, process: Process) -> None:
        if time.monotonic() - self._listed >= NEIGHBOUR_SECONDS:
            self._list_processes()
        if not self.is_used or time.monotonic() - self._looked.get(process, -math.inf) < CLOCK_SECONDS:
            return
        self._looked[process], cards = time.monotonic(), process.participant.target.launcher.cards
        self._found.update(*(card.throttles() for card in cards))
        if clocks := [each for card in cards if (each := card.clocks())]:
            self._clocks[process].append(min(clocks, key=lambda each: each.sm))  # a step waits for its slowest card

    def _list_processes(self) -> None:
        self._listed = time.monotonic()
        self.is_used = self.is_used or any(baseline.has_newcomer(card) for card, baseline in self._baselines.items())
        if self.is_used and any(card.has_a_neighbour(ours) for card, ours in self._ours.items()):
            self._found.add(NEIGHBOUR)
