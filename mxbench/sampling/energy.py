"""The card's energy for one step, from NVML's counter."""

import itertools
import math
import time
from collections.abc import Callable, Sequence

from ..core.reason import Reason
from ..machine.nvml import NEIGHBOUR, Card
from ..worker import session
from ..worker.timing import CLOCKS_SECONDS
from .workers import Fault, Worker

WINDOW_SECONDS = 1.0  # the counter moves only every 20 to 100 ms
SHORTEST_TIMING_SECONDS = 0.2
POLL_SECONDS = 0.002
FEWEST_UPDATES = 5


def why_no_counter(card: Card) -> Fault | None:
    if card.is_slice:
        return Fault(Reason.UNSUPPORTED, "the counter is the whole card's, and this is a MIG slice of it")
    if card.fault:
        return Fault(Reason.UNREADABLE, card.fault)
    if card.energy_joules() is None:
        return Fault(Reason.UNSUPPORTED, "NVML has no energy counter for this card")
    return None


def energy_a_step(
    worker: Worker, card: Card, step: str, warnings: set[str], meanwhile: Callable[[], object] = lambda: None
) -> float:
    """Measure the joules of a step, in a process that has taken a first one. `meanwhile` takes further steps for a
    purpose of its own, which count towards the window. What disturbs the card is added to `warnings`."""
    readings: list[tuple[float, float | None]] = []
    start = time.monotonic() + CLOCKS_SECONDS

    def poll() -> None:
        if time.monotonic() < start:
            return
        if len(readings) % 50 == 0:
            warnings.update(card.warnings(ours=1))
        readings.append((time.monotonic(), card.energy_joules()))

    with worker.watched(poll, POLL_SECONDS):
        meanwhile()
        warm = worker.call(session.warm_up, step).seconds
        rest = max(start + WINDOW_SECONDS - time.monotonic(), SHORTEST_TIMING_SECONDS)
        (seconds,) = worker.call(session.sample, step, math.ceil(rest / warm))
    if NEIGHBOUR in warnings:
        raise Fault(Reason.UNREADABLE, "the counter is the whole card's, and another process was using it")
    return watts(readings) * seconds


def watts(readings: Sequence[tuple[float, float | None]]) -> float:
    """Give the mean power between moments at which the counter moved, so that its coarseness adds no error."""
    known = [(moment, joules) for moment, joules in readings if joules is not None]
    updates = [now for last, now in itertools.pairwise(known) if now[1] != last[1]]
    if len(updates) < FEWEST_UPDATES or updates[-1][1] <= updates[0][1]:
        raise Fault(Reason.UNREADABLE, "NVML's energy counter moved too seldom to be read")
    return (updates[-1][1] - updates[0][1]) / (updates[-1][0] - updates[0][0])
