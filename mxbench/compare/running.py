"""The gate's work in order: for each batch of cases their outputs, their times and their GPU memory."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..core import console
from ..core.benchmark import Job
from ..sampling.memory import Peak, peak_memory
from ..sampling.sharing import SharedProcess
from ..sampling.workers import Fault
from .comparison import Comparison
from .explaining import explain
from .findings import Findings, collect
from .forecast import Forecast
from .rule import REGRESSED, UNCHANGED, judge_memory
from .schedule import Rules, Sampling, Schedule
from .sides import Side, Sides

CASES_IN_A_BATCH = 12  # that share the rounds, and on a card their processes
MEMORY_REPEATS = 3


def compare(sides: Sides, jobs: Sequence[Job], rules: Rules) -> Findings:
    with contextlib.ExitStack() as stack:
        base, head = (replace(s, process=stack.enter_context(contextlib.closing(SharedProcess()))) for s in sides)
        comparisons = [Comparison(job, (base, head)) for job in jobs]
        meter = stack.enter_context(console.progress(len(jobs)))
        samplings = _Gate((base, head), comparisons, rules, meter).run()
    return collect(comparisons, samplings, rules)


class _Gate:
    def __init__(self, sides: Sides, comparisons: Sequence[Comparison], rules: Rules, meter: console.Meter) -> None:
        self._sides, self._comparisons, self._rules, self._meter = sides, comparisons, rules, meter
        self._samplings: dict[int, Sampling] = {}
        self._forecast = Forecast(comparisons, rules, sides[1], CASES_IN_A_BATCH)
        steps = sum(len(comparison.steps) for comparison in comparisons)
        self._schedule = Schedule(rules, max(1, steps, rules.steps_in_all), self._show_time_left, self._end_processes)

    def run(self) -> list[Sampling]:
        places = sorted(range(len(self._comparisons)), key=lambda i: self._comparisons[i].case.suite.framework)
        for start in range(0, len(places), CASES_IN_A_BATCH):
            self._run_batch(places[start : start + CASES_IN_A_BATCH])
        samplings = [self._samplings[i] for i in range(len(places))]
        self._schedule.spend_the_rest(samplings, CASES_IN_A_BATCH)
        self._schedule.conclude(samplings)
        self._explain(places)
        return samplings

    def _run_batch(self, places: Sequence[int]) -> None:
        batch, deadline = [self._comparisons[i] for i in places], self._rules.deadline
        steps_to_come = sum(len(each.steps) for each in self._comparisons if not each.is_examined)
        for comparison in batch:
            if not deadline.has_passed:
                self._show_time_left()
                self._meter(str(comparison.case))
                comparison.examine(self._rules.compares_outputs, self._rules.allow_missing)
        self._end_processes()
        self._samplings.update({i: self._comparisons[i].sampling() for i in places})
        share = deadline.seconds_left / max(1, steps_to_come)
        self._schedule.spend_budgets([self._samplings[i] for i in places], share)
        self._explain(places)
        for comparison in batch:
            is_usable = comparison.is_examined and not comparison.fault and "gpu_memory" not in comparison.lacking
            if comparison.judges_memory and is_usable and not deadline.has_passed:
                self._measure_memory(comparison)
                self._show_time_left()

    def _explain(self, places: Sequence[int]) -> None:
        """After each batch, so that undecided cases do not use up the time for it."""
        for i in places if self._rules.explains else ():
            comparison = self._comparisons[i]
            for step, estimate in self._samplings[i].estimates.items():
                is_due = estimate.verdict == REGRESSED and step not in comparison.explanations and not comparison.fault
                if is_due and not self._rules.deadline.has_passed:
                    comparison.explanations[step] = explain(comparison.sides, comparison.case, step, estimate.of_total)

    def _measure_memory(self, comparison: Comparison) -> None:
        """Peaks repeat almost exactly, so only those that differ, or that seem to grow, are taken again."""
        base: list[Peak] = []
        head: list[Peak] = []
        try:
            for _ in range(MEMORY_REPEATS):
                for peaks, side in zip((base, head), comparison.sides, strict=True):
                    peaks.append(_peak(side, comparison))
                comparison.cold_starts.append([base[-1].cold_start, head[-1].cold_start])
                verdict = judge_memory([base[0].bytes], [head[0].bytes], self._rules.threshold / 2).verdict
                if verdict == UNCHANGED and not (base[0].leak or head[0].leak):
                    break
            comparison.memory = base, head
        except Fault as fault:
            comparison.memory = fault

    def _show_time_left(self) -> None:
        self._forecast.show(self._meter, self._samplings)

    def _end_processes(self) -> None:
        for side in self._sides:
            side.alone()


def _peak(side: Side, comparison: Comparison) -> Peak:
    assert side.launcher.card
    with side.blamed():
        return peak_memory(side.launcher, side.launcher.card, comparison.case, side.code)
