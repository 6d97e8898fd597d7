"""Looking for memory that rises in one window of steps after another, on the card and on the host."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core.metric import GPU_MEMORY, HOST_MEMORY
from ..core.units import readable
from ..worker import leaks
from .workers import Worker

# NVML counts in pages, so a small leak shows only over many steps. Large leaks show in short windows, before they
# fill the memory.
PAGE_BYTES = 2 * 2**20
SHORT_WINDOW_STEPS = (1, 8, 64)
MOST_STEPS = 512  # in the long window
SMALLEST_LEAK_BYTES = PAGE_BYTES // MOST_STEPS  # a step; a pool's own count would show a kept loss value too
SMALLEST_HOST_RISE_BYTES = 256 * 2**10  # in a window; caches and free lists take less now and then
RISES = 5  # in a row; a pool that meets a new peak now and then does not get that far
SPARE_BYTES = 512 * 2**20  # that may leak while the search goes on

FURTHER_WINDOWS, FURTHER_SECONDS = 20, 5.0  # at the most, twice over, to see whether the host's growth goes on
MAY_BE_MISSED = "{} that a leak of under {} a step could be missed"

NAMES = {GPU_MEMORY: "GPU memory", HOST_MEMORY: "host memory"}

Level = Mapping[str, Sequence[int]]  # by series, a process's memory between two steps, in each way of counting it


@dataclass(frozen=True)
class _Lengths:
    """How long memory is watched for a leak. It gets as many steps as fit the usual time, and at least the fewest
    unless they would take longer than the longest time."""

    fewest_steps: int
    usual_seconds: float
    longest_seconds: float


ON_A_CARD = _Lengths(36, 0.5, 10.0)  # the fewest fill a page at 64 KiB a step
ON_THE_HOST = _Lengths(4, 0.1, 1.0)  # whose pages are small


@dataclass(frozen=True)
class Leak:
    growth: float = 0  # bytes a step
    note: str = ""  # on what else was found, or could not be
    unseen: float = 0  # the bytes a step below which no growth would have shown


class LeakSearch:
    def __init__(
        self,
        worker: Worker,
        step: str,
        step_seconds: float,
        series: Collection[str],
        read_cards: Callable[[], Sequence[int]],
    ) -> None:
        self._worker, self._step, self._series, self._read_cards = worker, step, series, read_cards
        lengths = ON_A_CARD if GPU_MEMORY in series else ON_THE_HOST
        self._step_seconds = step_seconds
        self._steps_in_a_call = max(1, int(lengths.usual_seconds / step_seconds))  # since a call has a timeout
        wanted = min(max(self._steps_in_a_call, lengths.fewest_steps), MOST_STEPS)
        self._long_window = min(wanted, max(1, int(lengths.longest_seconds / step_seconds)))

    def run(self, meanwhile: Callable[[], int]) -> dict[str, Leak]:
        """Give the leak of each memory series. `meanwhile` takes steps for another purpose, such as reading the power,
        and says how many. They count towards the search."""
        growth, window = self._growth(meanwhile)
        if HOST_MEMORY in growth and not self._goes_on(growth, window):
            del growth[HOST_MEMORY]
        found = {
            series: Leak(growth.get(series, 0), unseen=self._least(series, window) / window) for series in self._series
        }
        if growth and self._worker.built.sets_up_each_call:
            spared = math.ceil(SPARE_BYTES / max(growth.values()))
            found |= self._without_setups(growth, max(window, min(ON_A_CARD.fewest_steps, self._long_window, spared)))
        if GPU_MEMORY in found.keys() - growth.keys() and window < ON_A_CARD.fewest_steps:
            why = "host memory grows so fast" if window < self._long_window else "the steps are so long"
            unseen = readable(PAGE_BYTES / window, "bytes")
            found[GPU_MEMORY] = Leak(note=MAY_BE_MISSED.format(why, unseen))
        if HOST_MEMORY in found.keys() - growth.keys() and self._long_window < ON_THE_HOST.fewest_steps:
            note = MAY_BE_MISSED.format("the steps are so long", readable(found[HOST_MEMORY].unseen, "bytes"))
            found[HOST_MEMORY] = replace(found[HOST_MEMORY], note=note)
        return found

    def _growth(self, meanwhile: Callable[[], int]) -> tuple[dict[str, float], int]:
        """Return the bytes a step of each series that grows, and the last window. A window that shows no rise is
        continued as the first of the next length, so a case that does not leak takes one long window's steps in all."""
        start, taken, growth = self._level(), 0, dict[str, float]()
        for window in (*(steps for steps in SHORT_WINDOW_STEPS if steps < self._long_window), self._long_window):
            first, rising = start, [series for series in self._series if series not in growth]
            taken += meanwhile() if window == self._long_window else 0
            steps = max(taken, window) + (RISES - 1) * window
            for _ in range(RISES):
                self._take_steps(window - taken)
                level = self._level()
                if not (rising := [each for each in rising if _rise(each, start, level) >= self._least(each, window)]):
                    taken = window
                    break
                start, taken = level, 0
            growth |= {series: _rise(series, first, start) / steps for series in rising}
            would_fill = sum(growth.values()) * RISES * self._long_window > SPARE_BYTES
            if would_fill or len(growth) == len(self._series):
                break
        return growth, window

    def _goes_on(self, growth: Mapping[str, float], window: int) -> bool:
        """Tell a leak on the host from a cache that fills, such as one with an entry for each shape. Many steps later,
        the cache grows less than half as fast."""
        spared = SPARE_BYTES / 2 / max(growth.values())
        steps = int(min(FURTHER_WINDOWS * max(window, self._long_window), FURTHER_SECONDS / self._step_seconds, spared))
        if steps < window:
            return True
        self._take_steps(steps)
        start = self._level()
        self._take_steps(steps)
        return _rise(HOST_MEMORY, start, self._level()) / steps >= growth[HOST_MEMORY] / 2

    def _least(self, series: str, window: int) -> int:
        """Give the smallest rise that counts in a window."""
        if window < self._long_window:
            return PAGE_BYTES
        return max(SMALLEST_LEAK_BYTES * window, SMALLEST_HOST_RISE_BYTES if series == HOST_MEMORY else 0)

    def _without_setups(self, growth: Mapping[str, float], steps: int) -> dict[str, Leak]:
        """Tell what an ordinary benchmark's setup keeps, which is no leak of its step, from what its call keeps."""
        levels = [self._level(collects_garbage=False)]
        for _ in range(steps):
            self._worker.call(leaks.set_up, self._step)
            levels.append(self._level(collects_garbage=False))
            self._worker.call(leaks.call)
            levels.append(self._level(collects_garbage=False))
        found = {}
        for series in growth:
            rises = [_rise(series, *levels[i : i + 2]) for i in range(2 * steps)]
            in_setups, in_a_call = sum(rises[::2]), sum(rises[1::2]) / steps
            if in_setups > 0:
                kept = min(growth[series], in_a_call) if in_a_call >= SMALLEST_LEAK_BYTES else 0
                found[series] = Leak(kept, f"its setup keeps {NAMES[series]} each time it runs")
        return found

    def _take_steps(self, number: int) -> None:
        for done in range(0, number, self._steps_in_a_call):
            self._worker.call(leaks.take_steps, self._step, min(self._steps_in_a_call, number - done))

    def _level(self, collects_garbage: bool = True) -> Level:
        in_pools, on_the_host = self._worker.call(leaks.bytes_in_use, collects_garbage)
        return {GPU_MEMORY: [in_pools, *self._read_cards()], HOST_MEMORY: [on_the_host]}


def _rise(series: str, earlier: Level, later: Level) -> int:
    return max(after - before for before, after in zip(earlier[series], later[series], strict=True))
