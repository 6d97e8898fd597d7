"""The process that does an executor's tasks on one card.

For a card of this machine it is `python -m mxbench.executors.serving SOCKET_FD PARENT_PID`, and in a cluster `do_job`.
"""

import contextlib
import logging
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TypeVar

from ..core import console
from ..core.errors import UnusableCard, UserError
from ..core.privacy import redact
from ..machine.device import choose_device
from ..machine.identity import describe_machine
from ..machine.locks import hold_card
from ..machine.physical_cores import ONE_CORE, physical_cores
from ..sampling.workers import Fault
from ..worker.process_tree import die_with
from .slot import RemoteSlot, Slot
from .tasks import Done

R = TypeVar("R")


def serve(channel: Connection) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a run keeps its unfinished samples
    share, folder, level = channel.recv()
    os.chdir(folder)
    os.sched_setaffinity(0, share.cpus)
    console.relay_to(channel.send, level)
    with contextlib.closing(RemoteSlot(share.device, share.machine)) as slot:
        slot.report = channel.send
        while True:
            work, cpus = channel.recv()
            os.sched_setaffinity(0, cpus)
            channel.send(_attempt(work, slot))


def do_job(
    kind: str, machine: str | None, folder: Path, level: int, work: Callable[[Slot], R]
) -> tuple[list[logging.LogRecord], Done[R] | Exception]:
    """Do a task in a cluster's job. An error of the task's is returned, and an unusable card is raised."""
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # submitit would ignore it, and requeue the job on its own signal
    signal.signal(signal.SIGUSR2, signal.SIG_IGN)
    os.chdir(folder)
    messages: list[logging.LogRecord] = []

    def keep(record: logging.LogRecord) -> None:
        print(redact(record.getMessage()), file=sys.stderr, flush=True)  # into the job's log, which outlives a kill
        messages.append(record)

    console.relay_to(keep, level)
    device = replace(choose_device(kind), has_one_core=len(physical_cores()) == 1)
    with (
        hold_card(device.gpu.uuid) if device.gpu else contextlib.nullcontext(),
        contextlib.closing(RemoteSlot(device, describe_machine(device, machine, is_one_of_many=True))) as slot,
    ):
        if device.has_one_core:
            console.warn(ONE_CORE)
        reply = _attempt(work, slot)
    if isinstance(reply, UnusableCard):
        raise UserError(f"{device} on {os.environ.get('SLURMD_NODENAME', 'its node')}: {reply}")
    return messages, reply


def _attempt(work: Callable[[Slot], R], slot: Slot) -> Done[R] | Exception:
    try:
        return Done(slot.machine, work(slot))
    except (UserError, Fault, OSError) as error:
        return error


if __name__ == "__main__":
    die_with(int(sys.argv[2]))
    with contextlib.suppress(KeyboardInterrupt, EOFError, ConnectionError):  # the command is ending
        serve(Connection(int(sys.argv[1])))
