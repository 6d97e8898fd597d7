"""Peak GPU memory, in a process that runs one case and is not timed. The pool keeps freed blocks."""

import time
from dataclasses import dataclass
from pathlib import Path

from ..machine.nvml import Card
from ..suite import Case
from .rig import Rig, ask_to_build
from .workers import Fault

POLL_SECONDS = 0.002
STEPS_RUN = 3  # the pool can still grow in the second
DEVICE_WIDE = "device-wide rise: NVML gives no figure for one process here"
DRIFT = 0.01  # of the rise, by which others' memory may change before the rise means nothing


@dataclass(frozen=True)
class Peak:
    bytes: int
    note: str = ""


def peak_memory(rig: Rig, card: Card, case: Case, models: Path) -> Peak:
    if card.fault:
        raise Fault("unsupported", card.fault)
    before, others = _steady_use(card), card.processes() or {}
    own = device = 0

    with rig.worker(case.suite.framework, models) as worker:

        def poll() -> None:
            nonlocal own, device
            device = max(device, card.used_bytes() or 0)
            if worker.pid not in others:  # in a container, a host process can have the same number
                own = max(own, (card.processes() or {}).get(worker.pid) or 0)

        ask_to_build(worker, case)
        worker.answer(poll, POLL_SECONDS)
        worker.ask("session.sample", step=case.suite.main_step, count=STEPS_RUN)
        worker.answer(poll, POLL_SECONDS)
        crowd = len(card.processes() or ())

    if own:
        return Peak(own)
    if before is None or device <= before:
        raise Fault("unsupported", "NVML gives neither this process's memory nor a rise in the card's")
    rise = device - before
    if crowd > len(others) + 1 or not _returns_to(card, before, within=DRIFT * rise):
        raise Fault("unsupported", "NVML gives only the whole card's memory, and another process changed it")
    return Peak(rise, DEVICE_WIDE)


def _steady_use(card: Card) -> int | None:
    """The driver may still be freeing the last worker's memory."""
    used = card.used_bytes()
    for _ in range(40):
        time.sleep(0.05)
        previous, used = used, card.used_bytes()
        if used == previous:
            break
    return used


def _returns_to(card: Card, before: int, within: float) -> bool:
    return abs((_steady_use(card) or 0) - before) <= within
