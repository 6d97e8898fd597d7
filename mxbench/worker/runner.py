"""How a worker runs the case that it has built. Each kind of benchmark has an implementation."""

from __future__ import annotations

import abc
from dataclasses import dataclass
from typing import Callable, Iterable, Sequence


@dataclass(frozen=True)
class Earlier:
    """What a case's earlier processes found of one step, by which a later one can shorten its warm-up."""

    first: float  # the seconds of a step after the first process's warm-up
    fastest: float  # the seconds of a step in the fastest process
    number: int  # the steps in a timing


@dataclass(frozen=True)
class Repeat:
    """How many timings a benchmark asks for in one process."""

    fewest: int
    most: int
    seconds: float  # after which it stops, once it has the fewest


@dataclass(frozen=True)
class Warm:
    """What a warm-up found."""

    seconds: float  # of a step
    number: int  # the steps that make a timing
    has_settled: bool = True  # False if the time was still falling at the limit
    timings: Sequence[float] = ()  # that it took at its end, and that count
    is_complete: bool = False  # those are all that this process is to take
    is_one_number: bool = False  # the benchmark has given a value, and no timings
    repeat: Repeat | None = None  # None where the benchmark leaves its sampling to us
    wants_no_warm_up: bool = False  # the benchmark's first calls are what it measures
    file_bytes: int = 0  # of the process's resident memory, as its one number was taken


@dataclass(frozen=True)
class Beginning:
    """What a case's first calls gave: a cold start, or a whole warm-up where the benchmark has no cold start."""

    cold_start: float | None = None
    warm: Warm | None = None


@dataclass(frozen=True)
class Span:
    """When something began and ended, by `perf_counter`, which reads the same in every process."""

    start: float
    end: float

    def overlap(self, other: Span) -> float:
        return max(0.0, min(self.end, other.end) - max(self.start, other.start))


def covered(intervals: Iterable[tuple[float, float]]) -> float:
    """Give the length of the union of some intervals."""
    total, reached = 0.0, float("-inf")
    for start, end in sorted(intervals):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


class Runner(abc.ABC):
    @property
    def times_single_calls_by_the_wall_clock(self) -> bool:
        """Tell whether the span of a step stands for a timing."""
        return True

    @abc.abstractmethod
    def begin(self, step: str, earlier: Earlier | None, takes_turns: bool) -> Beginning:
        """Make the first calls. If the process `takes_turns` with others, take at most one timing."""

    @abc.abstractmethod
    def warm_up(self, step: str, earlier: Earlier | None) -> Warm:
        """Call the step until it is warm."""

    @abc.abstractmethod
    def time(self, step: str, number: int, count: int, within: float) -> list[float]:
        """Take `count` timings, each the mean seconds of `number` steps. Stop early once `within` seconds are over."""

    @abc.abstractmethod
    def span_of_a_step(self, step: str) -> Span:
        """Take one step, and say when its clock began and stopped."""

    @abc.abstractmethod
    def next_call(self, step: str) -> Callable[[], object]:
        """Do the setup that a call needs, and return a function that makes that one call and waits for it."""

    @abc.abstractmethod
    def take_steps(self, step: str, number: int) -> float:
        """Take exactly that many steps, each with its setup. Return the seconds of one."""

    @abc.abstractmethod
    def close(self) -> None:
        """Give back what the case holds, as the process ends."""

    def next_timing(self, step: str, number: int) -> tuple[Callable[[], object], int]:
        """Give a function that does the same work per call as a timing of `number` calls, and how many it makes."""
        return self.next_call(step), 1

    def tear_down(self) -> None:  # noqa: B027
        """Do what the benchmark asks for after its timings. An error in it fails the case."""

    def queueing_share(self, step: str, count: int) -> float | None:
        """Measure the share of a step in which Python queues work, where that can be told."""
        return None

    def imported_elsewhere(self) -> dict[str, str]:
        """List by module the files that the case has imported in other interpreters."""
        return {}
