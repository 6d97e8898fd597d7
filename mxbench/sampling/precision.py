"""Sampling a batch of a run until each of its times is precise enough."""

import contextlib
import math
import random
import statistics
from collections.abc import Callable, Sequence

from ..core.benchmark import Job
from ..core.deadline import Deadline
from .batches import comparison_key
from .plan import Plan
from .round import take_round
from .sampler import Sampler
from .scheduler import Experiment, Outlook, Scheduler, StoppingRule, grouped
from .sharing import SharedProcess, sharing_key
from .summary import FEWEST_PROCESSES, kept, unspoiled
from .target import Target

MOST_PROCESSES = 10  # for a time that is not yet tight
MOST_WITH_RETAKES = 14  # where samples that the card's state spoiled are taken again
TIGHT = 0.015  # the relative standard error at which sampling stops
# Three more processes narrow the error by only a sixth, so they are taken only while a case has cost less than this.
CHEAP_SECONDS = 1.5


class Timing(Experiment):
    """One job at one target, or several that take turns."""

    def __init__(self, samplers: Sequence[Sampler], process: SharedProcess) -> None:
        target, case = samplers[0].target, samplers[0].case
        shares = None if can_run_in_company(samplers[0]) else sharing_key(target.launcher, case, target.code)
        label = target.launcher.label(case, target.code) + (f" and {len(samplers) - 1} more" if samplers[1:] else "")
        super().__init__(label, shares, comparison_key(case))
        self.samplers, self._process = samplers, process

    @property
    def processes_lacking(self) -> int:
        return max(sampler.processes_lacking for sampler in self.samplers)

    @property
    def with_warm_times(self) -> list[Sampler]:
        return [each for each in self.samplers if each.steps and each.is_timed and not each.fault]

    @property
    def claim_to_a_fresh_process(self) -> int:
        return max(sampler.cold_starts_lacking for sampler in self.samplers)

    def take_round(self) -> None:
        due = [sampler for sampler in self.samplers if sampler.processes_lacking] or self.with_warm_times
        start = random.randrange(len(due))  # so that the gaps between the sets that fit move from round to round
        waiting = [sampler for sampler in (*due[start:], *due[:start]) if not sampler.is_alone]
        alone = [sampler for sampler in due if sampler.is_alone]
        while len(waiting) > 1:
            waiting = _take_turns(waiting)
        for sampler in (*waiting, *alone):
            sampler.take_round(self._process)

    def end_round(self) -> None:
        for sampler in self.samplers:
            sampler.end_round(self._process)


def _take_turns(samplers: Sequence[Sampler]) -> list[Sampler]:
    """Give a process to as many as fit into memory together. Return the others."""
    participants = {sampler.participant(): sampler for sampler in samplers}
    taken = take_round(list(participants), samplers[0].plan, needs_all=False)
    for participant, run in taken.runs.items():
        participants.pop(participant).runs.append(run)
    for participant, fault in taken.faults.items():
        participants.pop(participant).meet(fault, was_alone=False)
    return list(participants.values())


def can_run_in_company(sampler: Sampler) -> bool:
    """Tell whether a case may be alive beside others. Idle threads would spin, and a card may not hold several."""
    launcher = sampler.target.launcher
    return sampler.case.benchmark.has_fixed_threads and launcher.is_single_threaded and not launcher.card


class Precision(StoppingRule[Timing]):
    """Each time gets the fewest processes. It gets more to replace spoiled samples, or while it is loose and cheap."""

    def __init__(self, spare_time: Deadline) -> None:
        """No round past the fewest is begun after `spare_time`."""
        self._spare_time = spare_time

    def due(self, experiments: Sequence[Timing]) -> list[Timing]:
        """Choose those that lack processes. Where one would gain from a further round, all that are held against it get
        it too."""
        count = sum(len(each.samplers) for each in experiments)
        is_cheap = sum(each.spent for each in experiments) < CHEAP_SECONDS * count
        due = []
        for group in grouped(experiments, lambda each: each.held_with):
            if lacking := [each for each in group if each.processes_lacking]:
                due += lacking
            elif not self._spare_time.has_passed:
                timed = [sampler for each in group for sampler in each.with_warm_times]
                if any(_would_gain(sampler, is_cheap) for sampler in timed):
                    due += [each for each in group if each.with_warm_times]
        return due

    def rounds_left(self, experiment: Timing) -> float:
        return experiment.processes_lacking

    def rounds_needed(self, experiment: Timing) -> int:
        return max(1, experiment.processes_lacking)


def _would_gain(sampler: Sampler, is_cheap: bool) -> bool:
    """Tell whether a further process could replace a spoiled sample, or tighten a time."""
    if sampler.plan.rounds:
        return False
    for step in sampler.steps:
        samples = sampler.samples(step)
        clean = len(unspoiled(samples))
        can_get_enough = clean + MOST_WITH_RETAKES - len(samples) >= FEWEST_PROCESSES
        if 0 < clean < FEWEST_PROCESSES and can_get_enough:  # a card that is always throttled stays so
            return True
        is_loose = not is_tight([sample.value for sample in kept(samples)])
        if is_cheap and is_loose and len(samples) < MOST_PROCESSES:
            return True
    return False


def is_tight(samples: Sequence[float]) -> bool:
    return statistics.stdev(samples) / math.sqrt(len(samples)) <= TIGHT * abs(statistics.median(samples))


def sample_to_precision(
    samplers: Sequence[Sampler],
    deadline: Deadline | None = None,
    spare_time: Deadline | None = None,
    report: Callable[[Outlook], object] | None = None,
    after_each: Callable[[], object] = lambda: None,
) -> None:
    """Take rounds until each sampler has its result, or the deadline leaves no time for it."""
    with contextlib.closing(SharedProcess()) as process:
        groups = grouped(samplers, lambda each: comparison_key(each.case) if can_run_in_company(each) else each)
        scheduler = Scheduler([Timing(group, process) for group in groups], deadline, report)
        scheduler.run(Precision(spare_time or Deadline()), after_each=after_each, after_round=process.close)


def measure_once(target: Target, job: Job) -> Sampler:
    """Measure a job in one fresh process."""
    sampler = Sampler(target, job, Plan(rounds=1, reads_queueing=False), takes_unasked_series=False)
    sample_to_precision([sampler])
    return sampler
