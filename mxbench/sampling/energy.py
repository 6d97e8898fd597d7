"""The cards' power under a step, from NVML's power readings.

The energy counter would be finer, but on some cards every read of it loses energy. So it is read twice, as a check.
"""

import math
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ..core.reason import Reason
from ..machine.nvml import NEIGHBOUR, Card
from ..worker import session
from .process_run import Power
from .workers import Fault, Worker

WINDOW_SECONDS = 0.8  # the power and the counter move only every 20 to 100 ms
POLL_SECONDS = 0.02
FEWEST_READINGS = 7
COUNTER_TOLERANCE = 0.25  # one update of the counter is an eighth of the window


def why_no_power(cards: Sequence[Card]) -> Fault | None:
    for card in cards:
        if card.is_slice:
            return Fault(Reason.UNSUPPORTED, "the power is the whole card's, and this is a MIG slice of it")
        if card.fault:
            return Fault(Reason.UNREADABLE, card.fault)
        if card.watts() is None:
            return Fault(Reason.UNSUPPORTED, "NVML gives no power reading for this card")
    return None


def power_under(worker: Worker, cards: Sequence[Card], step: str, warnings: set[str]) -> Power:
    """Read the cards' summed power while a process takes steps with no pause. What disturbs a card is added to
    `warnings`."""
    seconds, lag = worker.call(session.warm_up, step).seconds, max(card.power_lag for card in cards)
    window = _Window(cards, opens=time.monotonic() + lag)
    with worker.watched(window.look, POLL_SECONDS):
        while not window.is_closed:
            left = max(window.opens + WINDOW_SECONDS - time.monotonic(), POLL_SECONDS)
            worker.call(session.sample, step, count=math.ceil(2 * left / seconds), within=left)
    warnings |= window.warnings
    if NEIGHBOUR in warnings:
        raise Fault(Reason.UNREADABLE, "the power is the whole card's, and another process was using it")
    read, counted = statistics.fmean(window.watts), window.counted_watts
    if counted is not None and abs(counted - read) > COUNTER_TOLERANCE * read:
        raise Fault(Reason.UNREADABLE, f"NVML's power readings give {read:.0f} W, and its counter {counted:.0f} W")
    return Power(window.watts, warnings=frozenset(warnings))


@dataclass
class _Window:
    """The power readings from `opens` on, between two reads of the counter."""

    cards: Sequence[Card]
    opens: float
    watts: list[float] = field(default_factory=list)
    counts: list[tuple[float, float | None]] = field(default_factory=list)  # each a moment, and the joules then
    warnings: set[str] = field(default_factory=set)

    @property
    def is_closed(self) -> bool:
        return len(self.counts) == 2

    @property
    def counted_watts(self) -> float | None:
        """Give the mean power by the counter, which cards before Volta lack."""
        (start, before), (end, after) = self.counts
        return None if before is None or after is None else (after - before) / (end - start)

    def look(self) -> None:
        if time.monotonic() < self.opens or self.is_closed:
            return
        if not self.counts:
            self._count()
        if (watts := _total([card.watts() for card in self.cards])) is None:
            raise Fault(Reason.UNREADABLE, "NVML stopped giving the card's power")
        self.watts.append(watts)
        if time.monotonic() - self.counts[0][0] >= WINDOW_SECONDS and len(self.watts) >= FEWEST_READINGS:
            self._count()

    def _count(self) -> None:
        joules = _total([card.energy_joules() for card in self.cards])
        self.counts.append((time.monotonic(), joules))
        self.warnings.update(*(card.warnings(ours=1) for card in self.cards))


def _total(amounts: Sequence[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None


def joules_of(power: Power, seconds: Sequence[float]) -> list[float]:
    """Give one energy for each of a step's times, each with the power of another part of the window. Their spread is
    then that of both."""
    count, watts = len(seconds), power.watts
    parts = [watts[i * len(watts) // count : math.ceil((i + 1) * len(watts) / count)] for i in range(count)]
    return [statistics.fmean(part) * each for part, each in zip(parts, seconds, strict=True)]
