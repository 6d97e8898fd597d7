"""Reading one process's GPU memory from NVML, which may not know the process by its id, or at all."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..machine.nvml import Card

DEVICE_WIDE = "device-wide rise: NVML gives no figure for one process here"
DISTURBED = "NVML cannot tell this process's memory from that of another which was using the card"
DRIFT = 0.01  # of the rise, by which others' memory may change before the rise means nothing
SMALLEST_CONTEXT_BYTES = 32 * 2**20


class NoReading(Exception):
    """The message says why."""


@dataclass(frozen=True)
class Baseline:
    """The card before our process opens it."""

    processes: frozenset[int]
    used_bytes: int | None

    @staticmethod
    def of(card: Card) -> "Baseline":
        used = _steady_use(card)
        return Baseline(frozenset(card.processes() or ()), used)

    def has_newcomer(self, card: Card) -> bool:
        if listed := card.processes():
            return not self.processes.issuperset(listed)
        return (card.used_bytes() or 0) - (self.used_bytes or 0) >= SMALLEST_CONTEXT_BYTES


class ProcessGauge:
    note = ""

    def __init__(self, card: Card, pid: int) -> None:
        self._card, self._pid = card, pid

    def read(self) -> int:
        if used := (self._card.processes() or {}).get(self._pid):
            return used
        raise NoReading(DISTURBED)

    def allow_a_fall(self) -> None:
        """Do nothing, since the figure is the process's own however it moves."""

    def confirm(self) -> None:
        """Refuse the reading if the process outlives our worker, since it was then another's."""
        _steady_use(self._card)
        if self._pid in (self._card.processes() or ()):
            raise NoReading(DISTURBED)


class CardGauge:
    note = DEVICE_WIDE

    def __init__(self, card: Card, before: int) -> None:
        self._card, self._before, self._highest = card, before, 0

    def read(self) -> int:
        """Give the rise in the card's used memory. A pool gives nothing back, so a fall is the work of a process that
        NVML does not list."""
        rise = (self._card.used_bytes() or 0) - self._before
        self._highest = max(self._highest, rise)
        if len(self._card.processes() or ()) > 1 or rise < (1 - DRIFT) * self._highest:
            raise NoReading(DISTURBED)
        return rise

    def allow_a_fall(self) -> None:
        """Start anew from the next reading, because our own process has given memory back."""
        self._highest = 0

    def confirm(self) -> None:
        if abs((_steady_use(self._card) or 0) - self._before) > DRIFT * self._highest:
            raise NoReading(DISTURBED)


def choose_gauge(card: Card, pid: int, baseline: Baseline) -> ProcessGauge | CardGauge:
    """Choose how to read a worker's memory. In a container NVML reports the host's process ids, so our worker is the
    one that has appeared."""
    others, before = baseline.processes, baseline.used_bytes
    appeared = {number: used for number, used in (card.processes() or {}).items() if number not in others}
    ours = [pid] if pid in appeared else list(appeared)
    if len(ours) == 1 and appeared[ours[0]]:
        return ProcessGauge(card, ours[0])
    if others or len(appeared) > 1:
        raise NoReading(DISTURBED)
    if before is None or (card.used_bytes() or 0) <= before:
        raise NoReading("NVML gives neither this process's memory nor a rise in the card's")
    return CardGauge(card, before)


class Gauges:
    """One process's memory on each of its cards. Make it before the process opens any."""

    def __init__(self, cards: Sequence[Card]) -> None:
        self._baselines = {card: Baseline.of(card) for card in cards}
        self._gauges: dict[Card, ProcessGauge | CardGauge] = {}

    @property
    def note(self) -> str:
        return max((gauge.note for gauge in self._gauges.values()), default="")

    def attach(self, pid: int) -> None:
        """Find the process on the cards. Of several, it need not have opened all."""
        if faults := [card.fault for card in self._baselines if card.fault]:
            raise NoReading(faults[0])
        opened = [card for card, baseline in self._baselines.items() if baseline.has_newcomer(card)]
        self._gauges = {card: choose_gauge(card, pid, self._baselines[card]) for card in opened or self._baselines}

    def read(self) -> list[int]:
        return [self._gauges[card].read() if card in self._gauges else 0 for card in self._baselines]

    def allow_a_fall(self) -> None:
        for gauge in self._gauges.values():
            gauge.allow_a_fall()

    def confirm(self) -> None:
        for gauge in self._gauges.values():
            gauge.confirm()


def _steady_use(card: Card) -> int | None:
    """Read the card's used memory once it has stopped moving. The driver may still be freeing the last worker's
    memory."""
    used = card.used_bytes()
    for _ in range(40):
        time.sleep(0.05)
        previous, used = used, card.used_bytes()
        if used == previous:
            break
    return used
