"""Watching the card while the processes of a round work."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from .gauges import Baseline
from .process_run import Participant
from .processes import Process

LOOK_SECONDS = 0.1


class CardWatch:
    """It notes whether the cases use the card, and what disturbs it. Make it before their processes start."""

    def __init__(self, participants: Sequence[Participant]) -> None:
        self._cards = [card for each in participants if (card := each.target.launcher.card)]
        self.is_used = bool(self._cards) and all(each.case.benchmark.declares_its_device for each in participants)
        self._baseline = Baseline.of(self._cards[0]) if self._cards and not self.is_used else None
        self._found: set[str] = set()
        self._looked = time.monotonic()

    @contextlib.contextmanager
    def during_calls_to(self, processes: Sequence[Process]) -> Iterator[None]:
        if not self._cards:
            yield
            return
        with contextlib.ExitStack() as stack:
            for process in processes:
                stack.enter_context(process.worker.watched(self._look_now_and_then, LOOK_SECONDS))
            yield
        self._look()

    def take_disturbances(self) -> frozenset[str]:
        """Return the warnings that have come up since the last call."""
        found, self._found = self._found, set()
        return frozenset(found)

    def _look_now_and_then(self) -> None:
        if time.monotonic() - self._looked >= LOOK_SECONDS:
            self._look()

    def _look(self) -> None:
        self._looked = time.monotonic()
        if self._baseline and not self.is_used:
            self.is_used = self._baseline.has_newcomer(self._cards[0])
        if self.is_used:
            for card in {card.uuid: card for card in self._cards}.values():
                self._found |= card.warnings(ours=sum(other.uuid == card.uuid for other in self._cards))
