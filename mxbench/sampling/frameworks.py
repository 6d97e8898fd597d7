"""Starting a framework in an interpreter: the parent of its workers, and the facts that describe it."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from ..core.errors import UnusableCard, UserError
from ..core.reason import Reason
from ..machine.device import Device
from ..machine.nvml import Card
from ..worker import adjustments, session
from ..worker.faults import TAKEN
from ..worker.messages import Call
from .workers import START_SECONDS, Fault, Server, Worker


@dataclass(frozen=True)
class Started:
    server: Server
    facts: dict[str, str]
    adjustments: list[str]  # a sentence for each of the user's variables that had to be changed for this machine


def start_framework(
    framework: str,
    python: Path,
    environ: Mapping[str, str],
    device: Device,
    card: Card | None,
    preload: bool,
    probes: bool,
) -> Started:
    """Start the parent of a framework's workers, which the caller closes. Raise UserError if it is unusable."""
    server = Server(python, environ, Call(session.preload, (framework,), {}) if preload else None)
    with contextlib.ExitStack() as on_failure:
        on_failure.callback(server.close)
        needed = []
        if device.gpu:
            with _asking(server, framework) as worker:
                needed = worker.call(adjustments.needed, framework, device.gpu.cuda)
        if needed:
            server.restart({**environ, **{change.variable: change.value for change in needed}})
        facts = _probe(server, framework, device, card) if probes else {}
        on_failure.pop_all()
    return Started(server, facts, [change.reason for change in needed if change.reason])


def _probe(server: Server, framework: str, device: Device, card: Card | None) -> dict[str, str]:
    try:
        with _asking(server, framework) as worker:
            return worker.call(session.probe, framework, device.kind)
    except UserError as error:
        if not card:
            raise
        # MXNet aborts on such a card, often before it has printed why.
        if card.is_taken():
            raise UnusableCard(f"Nothing can run, since {TAKEN}. See nvidia-smi, or choose another.") from error
        raise UnusableCard(str(error)) from error


@contextlib.contextmanager
def _asking(server: Server, framework: str) -> Iterator[Worker]:
    try:
        with server.worker(START_SECONDS) as worker:
            yield worker
    except Fault as fault:
        raise UserError(str(fault) if fault.reason == Reason.INPUT else f"{framework}: {fault}") from fault
