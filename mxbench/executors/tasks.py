"""A piece of work for an executor, and what can come of it."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from ..core.benchmark import Job
from ..core.deadline import Deadline
from .slot import Slot

ATTEMPTS = 2
MOST_TASKS = 500  # Slurm's arrays hold 1,001 by default

R = TypeVar("R")


@dataclass(frozen=True)
class Task(Generic[R]):
    work: Callable[[Slot], R]  # which can be pickled
    label: str
    cases: int = 0  # none in a mere question
    machine: str = ""  # that must do it
    card: str = ""  # by its short id, likewise
    stage: int = 0  # the tasks of a lower one are begun first
    cards: int = 1  # that its cases want at once


@dataclass(frozen=True)
class Done(Generic[R]):
    machine: Mapping[str, str]
    value: R


@dataclass(frozen=True)
class Undone:
    failure: str = ""  # none where time ran out first


@dataclass(frozen=True)
class Effort:
    """What an executor needs to know of some tasks for its estimate and its deadline."""

    deadline: Deadline
    to_follow: float = 0  # further work, in multiples of this
    caveat: str = ""


def deal_out(groups: Sequence[Sequence[Job]], width: int, size: int) -> list[list[Job]]:
    """Divide groups of jobs into tasks of about `size` jobs at most, as many for each of `width` slots. Neighbours
    cost much the same, so they are dealt out like cards."""
    count = min(width * math.ceil(sum(map(len, groups)) / (size * width)), MOST_TASKS)
    tasks: list[list[int]] = [[] for _ in range(count)]
    for place in sorted(range(len(groups)), key=lambda place: -len(groups[place])):
        min(tasks, key=lambda places: sum(len(groups[each]) for each in places)).append(place)
    return [[job for place in sorted(places) for job in groups[place]] for places in tasks if places]
