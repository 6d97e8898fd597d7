"""A piece of work, what can come of it, and the interface of the pools that do it."""

import abc
import contextlib
import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..core import console
from ..core.benchmark import Job
from ..core.deadline import Deadline
from ..core.errors import OutOfTime, UserError
from ..machine.device import Device
from .station import Station

ATTEMPTS = 2
MOST_PIECES = 500  # Slurm's arrays hold 1,001 by default

R = TypeVar("R")


@dataclass(frozen=True)
class Task(Generic[R]):
    work: Callable[[Station], R]  # which can be pickled
    label: str
    cases: int = 0  # none in a mere question
    machine: str = ""  # that must do it
    card: str = ""  # by its short id, likewise
    stage: int = 0  # the tasks of a lower one are begun first


@dataclass(frozen=True)
class Done(Generic[R]):
    machine: Mapping[str, str]
    value: R


@dataclass(frozen=True)
class Undone:
    failure: str = ""  # none where time ran out first


@dataclass(frozen=True)
class Effort:
    """For the estimate and the deadline."""

    deadline: Deadline
    to_follow: float = 0  # further work, in multiples of this
    caveat: str = ""


class Pool(contextlib.AbstractContextManager):
    """While open, it holds its cards."""

    # How many tasks each machine does at once. Every machine is to run everything. A cluster has one, named "".
    widths: Mapping[str, int]
    cards: Mapping[str, Sequence[str]]  # by machine, the short ids of those that a task can ask for
    builds_at_once: int  # commits, where each needs an environment
    has_cheap_tasks: bool  # whether a task starts at no cost

    def __init__(self) -> None:
        self.machines: dict[str, Mapping[str, str]] = {}  # that have done a task
        self.has_announced = False
        self.deadline = Deadline()  # until which `call` waits for its task to begin
        self._said: set[console.Message] = set()

    @abc.abstractmethod
    def devices(self) -> Sequence[Device]: ...

    @abc.abstractmethod
    def run(self, tasks: Sequence[Task[R]], effort: Effort) -> Iterator[tuple[int, Done[R] | Undone]]:
        """Each task's place and outcome, as it ends. One whose station dies is tried again. An error that a task
        raises is raised here."""

    def call(self, task: Task[R]) -> Done[R]:
        ((_, outcome),) = self.run([task], Effort(self.deadline))
        if isinstance(outcome, Undone) and not outcome.failure:
            raise OutOfTime(f"{task.label} had not begun when --max-time ran out. Allow more time.")
        if isinstance(outcome, Undone):
            raise UserError(f"{task.label} failed: {outcome.failure}.")
        return outcome

    def _say_once(self, message: console.Message) -> None:
        if message not in self._said:
            self._said.add(message)
            message.print()

    def _accept(self, reply: Done[R] | Exception) -> Done[R]:
        if isinstance(reply, Exception):
            raise reply
        self.machines[reply.machine["machine"]] = reply.machine
        return reply


def cut(jobs: Sequence[Job], width: int, size: int, together: Callable[[Job], Hashable] = id) -> list[list[Job]]:
    """Into pieces of about `size` at most, as many for each of `width` stations. Neighbours cost much the same, so
    they are dealt out like cards."""
    groups: dict[Hashable, list[int]] = {}
    for place, job in enumerate(jobs):
        groups.setdefault(together(job), []).append(place)
    count = min(width * math.ceil(len(jobs) / (size * width)), MOST_PIECES)
    pieces: list[list[int]] = [[] for _ in range(count)]
    for group in sorted(groups.values(), key=len, reverse=True):
        min(pieces, key=len).extend(group)
    return [[jobs[place] for place in sorted(piece)] for piece in pieces if piece]
