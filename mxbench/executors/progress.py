"""How far a pool has come, and how long the rest will take."""

import contextlib
import time
from collections.abc import Iterator, Sequence

from ..core import console
from .tasks import Effort, Pool, Task


class Progress:
    """A task that has not begun is expected to cost, for each case, what those that have begun do."""

    def __init__(self, pool: Pool, tasks: Sequence[Task], effort: Effort, meter: console.Meter) -> None:
        self._pool, self._tasks, self._effort, self._meter = pool, tasks, effort, meter
        self._starts: dict[int, float] = {}
        self._ends: dict[int, float] = {}  # expected or real
        self._over: set[int] = set()

    def begin(self, place: int, where: str) -> None:
        task, is_first = self._tasks[place], place not in self._starts
        self._starts[place] = time.monotonic()
        if task.cases and is_first:
            self._meter(f"{task.label}, {where}", task.cases)

    def foretell(self, place: int, seconds: float) -> None:
        if seconds:
            self._ends[place] = time.monotonic() + seconds
            self.show()

    def end(self, place: int, is_done: bool) -> None:
        self._over.add(place)
        self._ends.pop(place, None)
        if is_done and place in self._starts:
            self._ends[place] = time.monotonic()
        self.show()

    def show(self) -> None:
        if not (cases := sum(self._tasks[place].cases for place in self._ends)):
            return
        now, each = time.monotonic(), sum(end - self._starts[place] for place, end in self._ends.items()) / cases
        left = [
            max(0.0, self._ends.get(place, self._starts.get(place, now) + each * task.cases) - now)
            for place, task in enumerate(self._tasks)
            if place not in self._over
        ]
        width = min(sum(self._pool.widths.values()), len(self._tasks))
        later = self._effort.to_follow * each * sum(task.cases for task in self._tasks) / width
        seconds, allowed = max([sum(left) / width, *left]) + later, self._effort.deadline.seconds_left
        self._pool.has_announced = self._pool.has_announced or console.announce(seconds, allowed, self._effort.caveat)
        self._meter.show_left(seconds, allowed)


@contextlib.contextmanager
def progress_of(pool: Pool, tasks: Sequence[Task], effort: Effort) -> Iterator[Progress]:
    with console.progress(sum(task.cases for task in tasks)) as meter:
        yield Progress(pool, tasks, effort, meter)
