"""The cards of this machine as a pool. Each has a station on cores of its own, which takes a task when it is free."""

import collections
import contextlib
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import TypeVar

from ..core import console
from ..core.errors import UnusableCard
from ..machine.device import Device
from ..machine.locks import hold_devices
from ..sampling.workers import EXIT_SECONDS
from ..subject.project import PACKAGE
from .progress import Progress, progress_of
from .tasks import ATTEMPTS, Done, Effort, Pool, Task, Undone

R = TypeVar("R")


@dataclass(frozen=True)
class Post:
    """Where a station works."""

    device: Device
    machine: Mapping[str, str]
    cpus: Sequence[int]

    @property
    def card(self) -> str:
        assert self.device.gpu
        return self.device.gpu.short_id

    @property
    def name(self) -> str:
        """Its machine's."""
        return self.machine["machine"]

    def __str__(self) -> str:
        return f"card {self.card}"


class _Process:
    """A station's, as the command sees it."""

    def __init__(self, post: Post) -> None:
        self.post = post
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
                start_new_session=True,  # Ctrl-C reaches only the command, which then ends its stations
            )
        self.channel = Connection(ours.detach())
        self.channel.send((self.post, Path.cwd()))

    def give(self, place: int, task: Task) -> None:
        if self._process.poll() is not None:
            self.reap()
            self.start()
        self.task = place
        with contextlib.suppress(OSError):  # its death shows when its answer is due
            self.channel.send(task.work)

    def interrupt(self) -> None:
        self._process.terminate()

    def reap(self) -> str:
        """How it ended."""
        self.channel.close()
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_SECONDS)
        self._process.kill()
        code = self._process.wait()
        return signal.Signals(-code).name if code < 0 else f"exit status {code}"


class Cards(Pool):
    builds_at_once = 4
    has_cheap_tasks = True

    def __init__(self, cache: Path, posts: Sequence[Post]) -> None:
        super().__init__()
        self._cache, self._posts = cache, posts
        self.widths = collections.Counter(post.name for post in posts)
        self.cards = {name: [post.card for post in posts if post.name == name] for name in self.widths}
        self.machines = {post.name: post.machine for post in posts}
        self._processes: list[_Process] = []

    def __enter__(self) -> "Cards":
        with contextlib.ExitStack() as stack:
            stack.enter_context(hold_devices(self._cache, self.devices()))
            stack.callback(self._end_processes)
            self._processes.extend(map(_Process, self._posts))
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def _end_processes(self) -> None:
        for process in self._processes:
            process.interrupt()
        for process in self._processes:
            process.reap()

    def devices(self) -> list[Device]:
        return [post.device for post in self._posts]

    def run(self, tasks: Sequence[Task[R]], effort: Effort) -> Iterator[tuple[int, Done[R] | Undone]]:
        waiting, deaths = list(range(len(tasks))), collections.Counter[int]()
        with progress_of(self, tasks, effort) as progress:
            while True:
                if effort.deadline.has_passed:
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
                        outcome = self._receive(process, place, progress)
                    except UnusableCard as error:
                        self._leave_out(process, error)
                        waiting.insert(0, place)
                        continue
                    except (EOFError, OSError):
                        process.task, why = None, f"the process for {process.post} ended with {process.reap()}"
                        deaths[place] += 1
                        if deaths[place] < ATTEMPTS:
                            console.warn(f"Trying {tasks[place].label} again: {why}.")
                            waiting.insert(0, place)
                            continue
                        outcome = Undone(f"{why}, in the second try too")
                    if outcome:
                        progress.end(place, isinstance(outcome, Done))
                        yield place, outcome

    def _usable(self, machine: str = "") -> list[_Process]:
        return [each for each in self._processes if not each.why_unusable and machine in (each.post.name, "")]

    def _leave_out(self, process: _Process, error: UnusableCard) -> None:
        """Its tasks go to the equal cards. With no card left, the command ends."""
        process.why_unusable = f"{process.post}, {process.post.device}: {str(error).rstrip('.')}"
        if not self._usable():
            raise error
        console.warn(f"Leaving out {process.why_unusable}.")

    def _without_a_card(self, tasks: Sequence[Task], waiting: list[int]) -> Iterator[tuple[int, Undone]]:
        for place in [place for place in waiting if not self._usable(tasks[place].machine)]:
            waiting.remove(place)
            yield place, Undone(next(p.why_unusable for p in self._processes if p.post.name == tasks[place].machine))

    def _hand_out(self, tasks: Sequence[Task], waiting: list[int], progress: Progress) -> None:
        """Give each free card a task. Within a stage its own come first, since no other card can take them."""
        for process in (process for process in self._usable() if process.task is None):
            others = {other.post.card for other in self._usable() if other is not process}
            suitable = [
                i for i in waiting if tasks[i].machine in (process.post.name, "") and tasks[i].card not in others
            ]
            if suitable:
                place = min(suitable, key=lambda i: (tasks[i].stage, not tasks[i].card))
                waiting.remove(place)
                process.give(place, tasks[place])
                progress.begin(place, f"on {process.post}")

    def _receive(self, process: _Process, place: int, progress: Progress) -> Done | Undone | None:
        """None while the task goes on."""
        message = process.channel.recv()
        if isinstance(message, console.Message):
            self._say_once(message)
        elif isinstance(message, console.TimeLeft):
            progress.foretell(place, message.seconds)
        else:
            process.task = None
            return self._accept(message)
        return None
