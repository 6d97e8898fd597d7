"""The gate's work in order: for each batch of cases their outputs, their times and their memory."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..core.benchmark import Job
from ..sampling.scheduler import Outlook, Scheduler
from ..sampling.sharing import SharedProcess
from ..sampling.target import Sides
from .explaining import explain, step_of
from .findings import collect
from .jobs import count_steps
from .memory import measure_memory
from .paired_case import PairedCase
from .results import Findings
from .stopping import Rules, SequentialTest, WithWhatIsLeft
from .verdict import REGRESSED

CASES_IN_A_BATCH = 12  # that share the rounds, and on a card their processes


def compare(
    sides: Sides, jobs: Sequence[Job], rules: Rules, report: Callable[[Outlook], object] | None = None
) -> Findings:
    """Gate the jobs on the sides' own device."""
    rules = replace(rules, steps_in_all=max(rules.steps_in_all, count_steps(jobs, sides[1].launcher.device)))
    with contextlib.ExitStack() as stack:
        base, head = (replace(s, process=stack.enter_context(contextlib.closing(SharedProcess()))) for s in sides)
        cases = [PairedCase(job, (base, head), rules) for job in jobs]
        _Gate((base, head), cases, rules, report).run()
    return collect(cases, rules)


class _Gate:
    def __init__(
        self, sides: Sides, cases: Sequence[PairedCase], rules: Rules, report: Callable[[Outlook], object] | None
    ) -> None:
        self._sides, self._rules, self._device = sides, rules, sides[1].launcher.device.kind
        self._cases = sorted(cases, key=lambda each: each.case.benchmark.framework)
        self._tests = [each.test for each in self._cases]
        self._scheduler = Scheduler(self._tests, rules.deadline, report)

    def run(self) -> None:
        for start in range(0, len(self._cases), CASES_IN_A_BATCH):
            self._run_batch(self._cases[start : start + CASES_IN_A_BATCH])
        rule = WithWhatIsLeft(self._device, self._tests, CASES_IN_A_BATCH)
        self._scheduler.run(rule, after_round=self._end_processes)
        for test in self._tests:
            test.conclude()
        self._explain(self._cases)
        self._measure_memory(self._cases)  # for which the further pairs may have given cause

    def _run_batch(self, batch: Sequence[PairedCase]) -> None:
        deadline = self._rules.deadline
        steps_to_come = sum(len(each.timed_series) for each in self._cases if not each.is_examined)
        for paired in batch:
            if deadline.has_passed:
                paired.test.is_stopped = True
            else:
                paired.examine()
        self._end_processes()
        rule = SequentialTest(self._device, share=deadline.seconds_left / max(1, steps_to_come))
        self._scheduler.run(rule, [each.test for each in batch], after_round=self._end_processes)
        self._explain(batch)
        self._measure_memory(batch)

    def _measure_memory(self, cases: Sequence[PairedCase]) -> None:
        for paired in cases:
            series = [each for each in paired.memory_series if each not in (*paired.lacking, *paired.memory)]
            if paired.is_examined and not paired.fault and not self._rules.deadline.has_passed:
                paired.memory |= measure_memory(paired.sides, paired.case, {s: paired.limit(s) for s in series})

    def _explain(self, cases: Sequence[PairedCase]) -> None:
        """Explain the regressions so far. It follows each batch, so that undecided cases do not use up its time."""
        if not self._rules.explains:
            return
        for paired in cases:
            for series, estimate in paired.test.estimates.items():
                step = step_of(paired.case, series)
                is_due = estimate.verdict == REGRESSED and step not in paired.explanations and not paired.fault
                if is_due and not self._rules.deadline.has_passed:
                    paired.explanations[step] = explain(paired.sides, paired.case, step, estimate.of_total)

    def _end_processes(self) -> None:
        for side in self._sides:
            side.end_process()
