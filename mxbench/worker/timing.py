"""The timing loop."""

from __future__ import annotations

import math
import statistics
from time import perf_counter
from typing import Any, Callable, Mapping

from .frameworks import Framework

Timer = Callable[[int], float]

SAMPLE_SECONDS = 0.005  # shorter steps are timed several in a row
WARM_UP_SECONDS = 0.02  # at the least
CLOCKS_SECONDS = 0.2  # a card needs this long under load to raise its clocks
SETTLED = 0.03  # warm-up ends once the time falls by less than this
WARM_UP_LIMIT_SECONDS = 3.0


def timer(step: Callable[[], Mapping[str, Any]], framework: Framework) -> Timer:
    """Make a function that runs a number of steps in a row, and returns the seconds that one took."""
    wait, drain = framework.wait, framework.drain

    def time_steps(number: int) -> float:
        start = perf_counter()
        for _ in range(number):
            wait(step())
        drain()  # so that work which a step queued and did not return is still paid for
        return (perf_counter() - start) / number

    return time_steps


def timer_with_a_preparation(time_steps: Timer, prepare: Callable[[], object]) -> Timer:
    """Make a timer that prepares each step outside the timing."""

    def time_each(number: int) -> float:
        total = 0.0
        for _ in range(number):
            prepare()
            total += time_steps(1)
        return total / number

    return time_each


def several(time_steps: Timer, number: int, count: int, within: float) -> list[float]:
    """Take `count` timings of `number` steps each. Stop early once `within` seconds are over."""
    started, timings = perf_counter(), [time_steps(number)]
    while len(timings) < count and perf_counter() - started < within:
        timings.append(time_steps(number))
    return timings


def queueing_share(step: Callable[[], Mapping[str, Any]], framework: Framework, clock: Callable[[], float]) -> float:
    """Take a step, and return the share of its time for which `clock` ran before the step returned."""
    start, queueing_start = perf_counter(), clock()
    arrays = step()
    queueing = clock() - queueing_start
    framework.wait(arrays)
    framework.drain()
    return min(1.0, queueing / (perf_counter() - start))


def warm_up(time_steps: Timer, at_least: float, known: float = 0) -> tuple[float, bool]:
    """Step for `at_least` seconds, then until the time stops falling or is down to `known`, which an earlier process
    settled at. Returns it, and whether it settled."""
    started, spent = perf_counter(), 0.0
    times: list[float] = []
    while True:
        number = steps_in_a_sample(times[-1]) if times else 1
        times.append(time_steps(number))
        spent = max(spent + number * times[-1], perf_counter() - started)  # a setup before each call takes time too
        window = max(1, len(times) // 3)
        recent, earlier = statistics.median(times[-window:]), times[-2 * window : -window]
        has_stopped_falling = bool(earlier) and recent > statistics.median(earlier) * (1 - SETTLED)
        if spent >= at_least and (has_stopped_falling or recent <= known * (1 + SETTLED)):
            return recent, True
        if spent >= at_least + WARM_UP_LIMIT_SECONDS and len(times) >= 6:
            return recent, False


def steps_in_a_sample(step_seconds: float) -> int:
    return math.ceil(SAMPLE_SECONDS / max(step_seconds, 1e-7))
