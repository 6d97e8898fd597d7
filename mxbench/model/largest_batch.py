"""Finding the largest batch that runs, by doubling and then halving the gap."""

from collections.abc import Callable
from dataclasses import dataclass

from ..core import console
from ..core.reason import Reason
from ..machine.nvml import Card
from ..sampling.failures import held_back
from ..sampling.workers import Fault
from ..worker import session
from .variant import Variant

CLOSE_ENOUGH = 1.02
STEPS_IN_A_TRIAL = 3  # a pool can still grow in the second
FULL = 0.97  # of the card's memory


@dataclass(frozen=True)
class Limit:
    ladder: list[int]  # the doublings that ran, and then the largest
    beyond: int  # the smallest that failed
    why: str

    @property
    def largest(self) -> int:
        return self.ladder[-1]


def search(start: int, why_not: Callable[[int], str | None]) -> Limit:
    """Find the largest batch that runs. `start` is known to run."""
    ladder = [start]
    while (why := why_not(2 * ladder[-1])) is None:
        ladder.append(2 * ladder[-1])
    low, high = ladder[-1], 2 * ladder[-1]
    while high > max(low + 1, low * CLOSE_ENOUGH):
        middle = (low + high) // 2
        if (found := why_not(middle)) is None:
            low = middle
        else:
            high, why = middle, found
    return Limit(sorted({*ladder, low}), high, why)


@held_back()
def find_largest(variant: Variant, start: int) -> Limit:
    """Find a variant's largest batch. Each trial has a fresh process, since a failed allocation leaves MXNet's engine
    unusable."""

    def why_not(batch: int) -> str | None:
        try:
            with variant.built(batch) as worker:
                worker.call(session.sample, variant.step, count=STEPS_IN_A_TRIAL)
                _refuse_to_spill(variant.launcher.card)
        except Fault as fault:
            console.say(f"{variant.case(batch)} does not run.")
            return str(fault).rstrip(".")
        console.say(f"{variant.case(batch)} runs.")
        return None

    return search(start, why_not)


def _refuse_to_spill(card: Card | None) -> None:
    """Under WSL2 no allocation fails when the card is full: the driver goes on in host memory, many times slower. That
    driver is the one which gives no figure for a process's memory."""
    if card and None in (card.all_processes() or {}).values():
        used, total = card.used_bytes(), card.total_bytes()
        if used and total and used >= FULL * total:
            raise Fault(Reason.GPU_MEMORY, "it fills the card, and this driver would go on in host memory")
