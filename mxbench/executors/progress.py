"""How far an executor has come, and how long the rest will take."""

import time
from collections.abc import Sequence

from ..core import console
from ..core.units import duration
from ..sampling.scheduler import Outlook
from .tasks import Effort, Task


class Progress:
    """A task that is under way has its scheduler's outlook. One that has not begun is expected to cost, for each case,
    what those that have begun do."""

    def __init__(
        self, tasks: Sequence[Task], width: int, effort: Effort, meter: console.Meter, announces: bool
    ) -> None:
        self._tasks, self._width, self._effort, self._meter = tasks, min(width, len(tasks)), effort, meter
        self.announces = announces  # whether it is still to say how long the whole will take
        self._starts: dict[int, float] = {}
        self._ends: dict[int, float] = {}  # expected or real
        self._shares_done: dict[int, float] = {}
        self._over: set[int] = set()

    def begin(self, place: int, where: str = "") -> None:
        task, is_first = self._tasks[place], place not in self._starts
        self._starts[place] = time.monotonic()
        if task.cases and is_first:
            self._meter(f"{task.label}, {where}" if where else task.label, task.cases)

    def foretell(self, place: int, outlook: Outlook) -> None:
        self._ends[place], self._shares_done[place] = time.monotonic() + outlook.seconds_left, outlook.share_done
        self.show()

    def end(self, place: int, is_done: bool) -> None:
        self._over.add(place)
        self._shares_done[place] = 1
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
        later = self._effort.to_follow * each * sum(task.cases for task in self._tasks) / self._width
        seconds, allowed = max([sum(left) / self._width, *left]) + later, self._effort.deadline.seconds_left
        if self.announces and seconds >= console.WORTH_SAYING_SECONDS:
            self.announces = False
            cut = f", and --max-time leaves {duration(allowed)}" if allowed < seconds else ""
            console.say(f"This should take about {duration(seconds)}{cut}. {self._effort.caveat}".rstrip())
        done = sum(share * self._tasks[place].cases for place, share in self._shares_done.items())
        self._meter.show_left(min(seconds, allowed), int(done))
