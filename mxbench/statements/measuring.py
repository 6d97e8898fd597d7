"""Taking rounds of fresh processes until one statement has its time, or several have their order."""

import itertools
import math
import statistics
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..compare.pairs import Turns, alternate, take_turns
from ..compare.stopping import PairedTest, Rules, SequentialTest
from ..compare.verdict import REGRESSED, Estimate, Pair, fewest_pairs
from ..core.benchmark import Case, Job
from ..core.ordinary_benchmark import TIME
from ..sampling.failures import held_back
from ..sampling.plan import Plan
from ..sampling.process_run import Participant
from ..sampling.round import take_round_alone
from ..sampling.sampler import Sampler
from ..sampling.scheduler import Scheduler
from ..sampling.summary import FEWEST_PROCESSES
from ..sampling.target import Target
from ..sampling.workers import Fault

# A single statement gets as many processes as in a run. Where they are slow to start, it gets the few that fit.
FEWEST_WHEN_SLOW, SECONDS_FOR_ONE = 3, 1.5
SECONDS_FOR_SEVERAL = 6.0
THRESHOLD = 0.01


@dataclass(frozen=True)
class Timed:
    samplers: Sequence[Sampler]  # one for each statement
    estimates: Mapping[tuple[int, int], Estimate]  # of the second statement's time over the first's, by their places

    def ratio(self, of: int, over: int) -> Estimate:
        if of > over:
            return self.estimates[over, of]
        found = self.estimates[of, over]
        return replace(found, ratio=1 / found.ratio, low=1 / found.high, high=1 / found.low)

    def others(self, place: int) -> list[int]:
        return [other for other in range(len(self.samplers)) if other != place]

    @property
    def fastest(self) -> int:
        """Give the place of the statement whose time is the lowest in these pairs."""

        def against_the_others(place: int) -> float:
            return statistics.fmean(math.log(self.ratio(place, other).ratio) for other in self.others(place))

        return min(range(len(self.samplers)), key=against_the_others)

    def is_surely_slower(self, place: int) -> bool:
        """Tell whether a statement is slower than the fastest, by an interval that rests on enough pairs. Equal
        statements can differ by a hair, so what lies within the threshold is no difference."""
        found = self.ratio(place, self.fastest)
        has_enough = len(self.samplers[0].runs) >= fewest_pairs(REGRESSED, len(self.estimates))
        return has_enough and found.low > 1 and found.ratio > 1 + THRESHOLD


def time_statements(target: Target, cases: Sequence[Case], budget: float | None) -> Timed:
    """Time the statements, and raise the fault of one that fails. Once the fewest rounds are taken, no further one is
    begun after `budget` seconds."""
    samplers = [Sampler(target, Job(case, [TIME]), Plan(reads_queueing=False)) for case in cases]
    if samplers[1:]:
        return _compare(samplers, budget or SECONDS_FOR_SEVERAL)
    (sampler,), end = samplers, time.monotonic() + (budget or SECONDS_FOR_ONE)
    most = math.inf if budget else FEWEST_PROCESSES
    while len(sampler.runs) < FEWEST_WHEN_SLOW or (len(sampler.runs) < most and time.monotonic() < end):
        sampler.runs.append(take_round_alone(_participant(sampler), sampler.plan))
    return Timed(samplers, {})


def _participant(sampler: Sampler) -> Participant:
    return Participant(sampler.target, sampler.case, [TIME], sampler.runs, traced=[TIME])


def _compare(samplers: Sequence[Sampler], budget: float) -> Timed:
    """Give every two statements the gate's test. All take turns in the same rounds."""
    places = {f"{first} {second}": (first, second) for first, second in itertools.combinations(range(len(samplers)), 2)}
    rounds: list[Turns] = []

    def take_round(pending: Sequence[str]) -> dict[str, Pair]:
        rounds.append(turns := _together_or_alone(list(map(_participant, samplers)), rounds))
        for sampler, run in zip(samplers, turns.runs, strict=True):
            sampler.runs.append(run)
        return {name: turns.pair(TIME, of=places[name][1], over=places[name][0]) for name in pending}

    rules = Rules(THRESHOLD, budget / len(places), steps_in_all=len(places))
    test = PairedTest("the statements", list(places), take_round, rules)
    Scheduler([test]).run(SequentialTest(samplers[0].target.launcher.device.kind))
    test.conclude()
    return Timed(samplers, {places[name]: estimate for name, estimate in test.estimates.items()})


def _together_or_alone(participants: Sequence[Participant], earlier: Sequence[Turns]) -> Turns:
    """Let the statements take turns, unless their processes cannot have the device at once."""
    if not earlier or earlier[-1].order:
        with held_back():
            try:
                return take_turns(participants, seeks_stalls=not earlier or earlier[0].saw_a_stall)
            except Fault as fault:
                if not fault.reason.is_lack_of_room:
                    raise
    return alternate(participants)
