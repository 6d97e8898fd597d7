"""Several cards of this machine. Each has a process on cores of its own, which takes a task when it is free."""

import collections
import contextlib
import logging
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeVar

from ..core import console
from ..core.deadline import Deadline
from ..core.errors import UnusableCard
from ..machine.device import Device
from ..machine.locks import hold_devices
from ..sampling.scheduler import Outlook
from ..sampling.workers import EXIT_SECONDS
from ..subject.project import PACKAGE
from .executor import Executor
from .progress import Progress
from .tasks import ATTEMPTS, Done, Task, Undone

R = TypeVar("R")


@dataclass(frozen=True)
class Share:
    """One card, with the machine that it counts as and the cores that are its own."""

    device: Device
    machine: Mapping[str, str]
    cpus: Sequence[int]

    @property
    def card(self) -> str:
        assert self.device.gpu
        return self.device.gpu.short_id

    @property
    def name(self) -> str:
        """Give the name of its machine."""
        return self.machine["machine"]

    def __str__(self) -> str:
        return f"card {self.card}"


class _Process:
    """The process that serves one card, as the command sees it."""

    def __init__(self, share: Share) -> None:
        self.share = share
        self.task: int | None = None
        self.why_unusable = ""
        self.start()

    def start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-m", f"{__package__}.serving", str(theirs.fileno()), str(os.getpid())],
                cwd=PACKAGE.parent,  # which `-m` searches first: it must find this mxbench, and no user's file
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C reaches only the command, which then ends these
            )
        self.channel = Connection(ours.detach())
        self.channel.send((self.share, Path.cwd(), console.log.level))

    def give(self, place: int, task: Task, cpus: Collection[int]) -> None:
        if self._process.poll() is not None:
            self.reap()
            self.start()
        self.task = place
        with contextlib.suppress(OSError):  # its death shows when its answer is due
            self.channel.send((task.work, cpus))

    def interrupt(self) -> None:
        self._process.terminate()

    def reap(self) -> str:
        """Wait for the process to end, and say how it did."""
        self.channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self._process.kill()
        code = self._process.wait()
        return signal.Signals(-code).name if code < 0 else f"exit status {code}"


class Cards(Executor):
    def __init__(self, cache: Path, shares: Sequence[Share]) -> None:
        super().__init__(shares[0].device, shares[0].machine)
        self._cache, self._shares = cache, shares
        self.widths = collections.Counter(share.name for share in shares)
        self.cards = {name: [share.card for share in shares if share.name == name] for name in self.widths}
        self.machines = {share.name: share.machine for share in shares}
        self._processes: list[_Process] = []

    def _hold(self, stack: contextlib.ExitStack) -> int:
        run_number = stack.enter_context(hold_devices(self._cache, self.devices()))
        stack.callback(self._end_processes)
        self._processes.extend(map(_Process, self._shares))
        return run_number

    def _end_processes(self) -> None:
        for process in self._processes:
            process.interrupt()
        for process in self._processes:
            process.reap()

    def devices(self) -> list[Device]:
        return [share.device for share in self._shares]

    def _run(
        self, tasks: Sequence[Task[R]], deadline: Deadline, progress: Progress
    ) -> Iterator[tuple[int, Done[R] | Undone]]:
        waiting, deaths = list(range(len(tasks))), collections.Counter[int]()
        while True:
            if deadline.has_passed:
                yield from ((place, Undone()) for place in waiting)
                waiting.clear()
            yield from self._without_a_card(tasks, waiting)
            self._hand_out(tasks, waiting, progress)
            if not (busy := {process.channel: process for process in self._processes if process.task is not None}):
                return
            ready = wait(list(busy))
            for process in (process for channel, process in busy.items() if channel in ready):
                place = process.task
                assert place is not None
                try:
                    outcome: Done | Undone | None = self._receive(process, place, progress)
                except UnusableCard as error:
                    self._leave_out(process, error)
                    waiting.insert(0, place)
                    continue
                except (EOFError, OSError):
                    process.task, why = None, f"the process for {process.share} ended with {process.reap()}"
                    deaths[place] += 1
                    if deaths[place] < ATTEMPTS:
                        console.warn(f"Trying {tasks[place].label} again: {why}.")
                        waiting.insert(0, place)
                        continue
                    outcome = Undone(f"{why}, in the second try too")
                if outcome:
                    yield place, outcome

    def _usable(self, machine: str = "") -> list[_Process]:
        return [each for each in self._processes if not each.why_unusable and machine in (each.share.name, "")]

    def _leave_out(self, process: _Process, error: UnusableCard) -> None:
        """Leave a card's tasks to the equal ones. With no card left, the command ends."""
        process.why_unusable = f"{process.share}, {process.share.device}: {str(error).rstrip('.')}"
        if not self._usable():
            raise error
        console.warn(f"Leaving out {process.why_unusable}.")

    def _without_a_card(self, tasks: Sequence[Task], waiting: list[int]) -> Iterator[tuple[int, Undone]]:
        for place in [place for place in waiting if not self._usable(tasks[place].machine)]:
            waiting.remove(place)
            yield place, Undone(next(p.why_unusable for p in self._processes if p.share.name == tasks[place].machine))

    def _hand_out(self, tasks: Sequence[Task], waiting: list[int], progress: Progress) -> None:
        """Give each free card a task. Within a stage its own come first, since no other card can take them. One that
        wants several cards comes last, and runs alone with all the cores."""
        for process in (process for process in self._usable() if process.task is None):
            running = [tasks[other.task] for other in self._processes if other.task is not None]
            others = {other.share.card for other in self._usable() if other is not process}
            suitable = [
                i for i in waiting if tasks[i].machine in (process.share.name, "") and tasks[i].card not in others
            ]
            if suitable:
                place = min(suitable, key=lambda i: (tasks[i].stage, tasks[i].cards > 1, not tasks[i].card))
                if running and any(task.cards > 1 for task in (*running, tasks[place])):
                    continue
                waiting.remove(place)
                owners = self._shares if tasks[place].cards > 1 else [process.share]
                process.give(place, tasks[place], [cpu for share in owners for cpu in share.cpus])
                progress.begin(place, f"on {process.share}")

    def _receive(self, process: _Process, place: int, progress: Progress) -> Done | None:
        """Take in one message, and return the task's outcome if that is what it was."""
        message = process.channel.recv()
        if isinstance(message, logging.LogRecord):
            self._say_once(message)
        elif isinstance(message, Outlook):
            progress.foretell(place, message)
        else:
            process.task = None
            return self._accept(message)
        return None
