"""The cards' power under a step, from NVML's power readings.

The energy counter would be finer, but on some cards every read of it loses energy. So it is read twice, as a check.
"""

import statistics
import sys
import time
from collections.abc import Sequence

from ..core.reason import Reason
from ..machine.nvml import NEIGHBOUR, Card
from ..worker import session
from ..worker.timing import CLOCKS_SECONDS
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
    """Read the cards' summed power over a whole number of steps. What disturbs a card is added to `warnings`."""
    readings: list[float | None] = []

    def step_for(at_least: float) -> int:
        return len(worker.call(session.sample, step, count=sys.maxsize, within=at_least))

    warnings.update(*(card.warnings(ours=1) for card in cards))
    steps = step_for(max(CLOCKS_SECONDS, *(card.power_lag for card in cards)))
    before, started = _total([card.energy_joules() for card in cards]), time.monotonic()
    with worker.watched(lambda: readings.append(_total([card.watts() for card in cards])), POLL_SECONDS):
        steps += step_for(WINDOW_SECONDS)
    after, window = _total([card.energy_joules() for card in cards]), time.monotonic() - started
    warnings.update(*(card.warnings(ours=1) for card in cards))
    if NEIGHBOUR in warnings:
        raise Fault(Reason.UNREADABLE, "the power is the whole card's, and another process was using it")
    if len(known := [each for each in readings if each is not None]) < FEWEST_READINGS:
        raise Fault(Reason.UNREADABLE, "NVML gave too few readings of the card's power")
    watts = statistics.fmean(known)
    counted = watts if before is None or after is None else (after - before) / window  # Pascal has no counter
    if abs(counted - watts) > COUNTER_TOLERANCE * watts:
        raise Fault(Reason.UNREADABLE, f"NVML's power readings give {watts:.0f} W, and its counter {counted:.0f} W")
    return Power(watts, frozenset(warnings), steps)


def _total(amounts: Sequence[float | None]) -> float | None:
    known = [amount for amount in amounts if amount is not None]
    return sum(known) if len(known) == len(amounts) else None
