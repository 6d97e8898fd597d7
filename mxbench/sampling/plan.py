"""How a run's processes take their timings: each a short share, which its case's first process has fixed."""

import functools
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..worker import session
from .processes import Process, Processes
from .round import Pacing

TURNS = 4  # over which a process that is in company spreads its timings
LEAD_IN_SECONDS = 0.02  # a shorter step feels the caches that another process left, so its turn starts untimed
SHARE_SECONDS = 0.04
MOST_TIMINGS = 64  # of single calls, which a setup precedes; the first few after a pause are slow
# 15 in each of seven processes are the fewest that have a 99th percentile. Longer steps go without one.
PERCENTILE_SECONDS, FEWEST_FOR_PERCENTILES, MOST_FOR_PERCENTILES, TOO_LONG_FOR_PERCENTILES = 0.25, 15, 500, 0.3
# To meet a rare stall, a gate takes this many steps in a row, unless they are longer than this.
STALL_STEPS, LONGEST_STALLING_STEP = 24, 0.04
QUEUEING_SECONDS, MOST_QUEUEING_STEPS = 0.05, 9


@dataclass(frozen=True)
class Plan(Pacing):
    rounds: int | None = None  # the number of processes, which overrides the stopping rule
    single_steps: bool = False  # for percentiles: every step is a timing
    attributes: Mapping[str, Any] = field(default_factory=dict)
    seeks_stalls: bool = False
    reads_queueing: bool = True

    divides_asvs_loop = shares_cores = False

    def sample(self, processes: Processes, step: str) -> None:
        def takes_it(process: Process) -> bool:
            return step in process.run.samples

        for process in filter(takes_it, processes.all):
            warm, earlier = process.run.warm[step], process.participant.earlier(step)
            sample = process.run.samples[step]
            sample.timings += warm.timings
            sample.number = 1 if self.single_steps else (earlier or warm).number
        for turns_left in range(TURNS if len(processes.all) > 1 else 1, 0, -1):
            processes.shuffle()
            processes.each(functools.partial(self._take_turn, step, turns_left), takes_it)
        if self.reads_queueing and not processes.use_a_card:
            processes.each(functools.partial(_read_queueing, step), takes_it)

    def _take_turn(self, step: str, turns_left: int, process: Process) -> None:
        sample, seconds = process.run.samples[step], _first_seconds(process, step)
        if process.run.warm[step].is_complete:
            return
        count, within = self._share(seconds, sample.number)
        if (lacking := count - len(sample.timings)) <= 0:
            return
        if process.works_between_steps:  # after a pause its steps are too fast, so it takes them all in one turn
            process.call(session.warm_up, step)
            turns_left = 1
        elif process.pause and seconds < LEAD_IN_SECONDS:
            process.call(session.sample, step)
        sample.timings += process.call(session.sample, step, sample.number, math.ceil(lacking / turns_left), within)

    def _share(self, step_seconds: float, number: int) -> tuple[int, float]:
        """Give the timings that a process takes, and the seconds after which slow setups cut them short."""
        seconds = number * step_seconds
        if self.single_steps and seconds < TOO_LONG_FOR_PERCENTILES:
            return min(max(round(PERCENTILE_SECONDS / seconds), FEWEST_FOR_PERCENTILES), MOST_FOR_PERCENTILES), math.inf
        count = min(math.ceil(SHARE_SECONDS / seconds), MOST_TIMINGS)
        if self.seeks_stalls and step_seconds <= LONGEST_STALLING_STEP:
            return max(count, math.ceil(STALL_STEPS / number)), STALL_STEPS * LONGEST_STALLING_STEP
        return count, SHARE_SECONDS


QUICK = Plan(rounds=1, attributes={"number": 1, "repeat": 1, "warmup_time": 0})  # the attributes are asv's --quick


def _first_seconds(process: Process, step: str) -> float:
    """Give the seconds of a step in the case's first process, so that all its samples weigh the same."""
    earlier = process.participant.earlier(step)
    return earlier.first if earlier else process.run.warm[step].seconds


def _read_queueing(step: str, process: Process) -> None:
    if not process.participant.earlier(step) and (seconds := process.run.warm[step].seconds):
        count = math.ceil(min(MOST_QUEUEING_STEPS, QUEUEING_SECONDS / seconds))
        process.run.queueing[step] = process.call(session.queueing_share, step, count)
