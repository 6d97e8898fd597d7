"""How much to sample a step: in how many processes, and for how long in each."""

import math
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

# Each process gives one sample. With six a side, asv's rank test can call no difference significant, however large.
FEWEST_PROCESSES = 7
MOST_PROCESSES = 10  # for a time that is not yet tight
MOST_WITH_RETAKES = 14  # where samples that the card's state spoiled are taken again
FEWEST_COLD_STARTS = 2  # on a card, where each costs a process; with one, asv would take the value for exact
TIGHT = 0.015  # the relative standard error at which sampling stops


@dataclass(frozen=True)
class VisitLength:
    seconds: float
    fewest_timings: int
    most_timings: int


USUAL = VisitLength(seconds=0.04, fewest_timings=2, most_timings=8)
# 15 in each of seven processes are the fewest that have a 99th percentile. Long steps go without one.
FOR_PERCENTILES = VisitLength(seconds=0.25, fewest_timings=15, most_timings=500)
ON_A_CARD = VisitLength(seconds=0.04, fewest_timings=1, most_timings=8)  # where a step's time is far steadier
FOR_LONG_STEPS = VisitLength(seconds=0, fewest_timings=1, most_timings=1)
LONG_STEP_SECONDS = 0.1
TOO_LONG_FOR_PERCENTILES = 0.3
# To meet a rare stall, a gate takes this many steps in a row, unless they are longer than this.
STALL_STEPS, LONGEST_STALLING_STEP = 24, 0.04


@dataclass(frozen=True)
class Plan:
    rounds: int | None = None  # the number of processes; overrides the stopping rule
    single_steps: bool = False  # for percentiles: every step is a sample
    attributes: Mapping[str, Any] = field(default_factory=dict)  # override those of an ordinary benchmark
    reads_memory: bool = True  # of an ordinary benchmark that opens the card
    seeks_stalls: bool = False
    reads_queueing: bool = True

    def timings_in_a_visit(self, seconds_each: float, on_card: bool) -> int:
        length = ON_A_CARD if on_card else USUAL if seconds_each < LONG_STEP_SECONDS else FOR_LONG_STEPS
        if self.single_steps and seconds_each < TOO_LONG_FOR_PERCENTILES:
            length = FOR_PERCENTILES
        return min(max(round(length.seconds / seconds_each), length.fewest_timings), length.most_timings)


QUICK = Plan(rounds=1, attributes={"number": 1, "repeat": 1, "warmup_time": 0})  # the attributes are asv's --quick


def is_tight(samples: Sequence[float]) -> bool:
    return statistics.stdev(samples) / math.sqrt(len(samples)) <= TIGHT * abs(statistics.median(samples))
