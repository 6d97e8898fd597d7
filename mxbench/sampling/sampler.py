"""A job at one target while a run measures it: which processes it still needs, and what they have given."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from ..core.benchmark import Case, Job
from ..core.measurement import Measurement
from ..core.metric import ENERGY, GPU_MEMORY, GPU_TIME, HOST_MEMORY, MEMORY
from .plan import Plan
from .process_run import GROWTH_BYTES, Participant, ProcessRun, Reading, Sample, readings_of, samples_of
from .readings import read_memory_apart, take_round_with_readings
from .round import may_come_from_sharing, take_round_alone, take_traces
from .sharing import SharedProcess, can_share
from .summary import FEWEST_PROCESSES, Summary
from .target import Target
from .workers import Fault

FEWEST_COLD_STARTS = 2  # on a card, where each costs a process; with one, asv would take the value for exact
ON_THE_CPU = "ran on the CPU, as this suite always does"

Measured = Sequence[tuple[Case, Sequence[Measurement]]]


class Sampler:
    def __init__(self, target: Target, job: Job, plan: Plan, takes_unasked_series: bool = True) -> None:
        self.job, self.case, self.plan = job, job.case, plan
        self.target = target.for_benchmark(job.case.benchmark)
        self.runs: list[ProcessRun] = []
        self.fault = self.target.launcher.why_not(job.case)
        self.is_alone = False  # it met a fault beside other cases or after them, and so gets fresh processes to itself
        self._unasked = job.case.benchmark.unasked_series if takes_unasked_series else []
        self._note = ON_THE_CPU if target.launcher.card and not self.target.launcher.card else ""
        self._untraced: Sequence[str] = ()  # the steps whose tracing waits for the end of the round
        self._has_sought_a_leak = False

    @property
    def steps(self) -> list[str]:
        """List the steps that are timed. GPU time and energy need the main step's time."""
        benchmark, series = self.case.benchmark, self.job.series
        needs_main = self.target.launcher.card and ((GPU_TIME in series and self._can_trace) or ENERGY in series)
        return [step for step in benchmark.steps if step in series or (needs_main and step == benchmark.main_step)]

    @property
    def is_timed(self) -> bool:
        return self.case.benchmark.is_timed and bool(self.steps or "cold_start" in self.job.series)

    @property
    def processes_lacking(self) -> int:
        """Count the processes that it must still get before it has a result."""
        if self.is_timed:
            fewest = self.plan.rounds or max(self.case.benchmark.fewest_rounds, FEWEST_PROCESSES)
        else:
            fewest = 1 if self.steps or self._readings_lacking else 0
        return 0 if self.fault else max(0, fewest - len(self.runs))

    @property
    def cold_starts_lacking(self) -> int:
        """Count the fresh processes that it must still get. Beside warm steps, which can share one, few are taken."""
        if "cold_start" not in self.job.series:
            return 0
        lacking = FEWEST_COLD_STARTS - len(self.samples("cold_start")) if self.steps else self.processes_lacking
        return max(0, min(lacking, self.processes_lacking))

    @property
    def _readings_lacking(self) -> list[str]:
        possible = (*MEMORY, ENERGY) if self.target.launcher.card else (HOST_MEMORY,)
        return [series for series in possible if series in self.job.series and series not in readings_of(self.runs)]

    @property
    def _can_trace(self) -> bool:
        has_failed = any(isinstance(busy, Fault) for run in self.runs for busy in run.busy.values())
        return bool(self.target.launcher.card) and not has_failed

    @property
    def _steps_to_trace(self) -> list[str]:
        """List the main step for `gpu_time`, and in the first process every step, for the share of queueing."""
        benchmark = self.case.benchmark
        if not self._can_trace:
            return []
        main = [benchmark.main_step] if GPU_TIME in (*self.job.series, *self._unasked) else []
        shows_queueing = self.plan.reads_queueing and GPU_TIME in benchmark.series and not self.runs
        return list(dict.fromkeys([*main, *(self.job.steps if shows_queueing else ())]))

    def samples(self, series: str) -> list[Sample]:
        return samples_of(self.runs, series)

    def participant(self, process: SharedProcess | None = None) -> Participant:
        return Participant(replace(self.target, process=process), self.case, self.steps, self.runs)

    def take_round(self, process: SharedProcess) -> None:
        """Get one more process, which takes no turns with others."""
        # Its first is fresh, since a shared one cannot tell which files it uses.
        wants_a_fresh_one = not self.runs or 0 < self.processes_lacking <= self.cold_starts_lacking
        if self.is_alone or (wants_a_fresh_one and can_share(self.target.launcher, self.case)):
            process.close()
        participant, traced = self.participant(None if self.is_alone else process), self._steps_to_trace
        if lacking := self._readings_lacking:
            participant = replace(participant, target=participant.target.alone())
        if not participant.target.keeps_its_process(self.case):
            participant, traced = replace(participant, traced=traced), []
        try:
            if lacking:
                run = take_round_with_readings(participant, self.plan, lacking)
            else:
                run = take_round_alone(participant, self.plan)
            if run.uses_card and GPU_MEMORY in self._unasked and not readings_of(self.runs):
                run.readings |= read_memory_apart(participant, MEMORY)
            self.runs.append(run)
            self._untraced = traced
        except Fault as fault:
            self.meet(fault, was_alone=participant.target.was_fresh)

    def end_round(self, process: SharedProcess) -> None:
        """Take what the round's process could not give while others were timed in it or beside it."""
        if self.fault or not self.runs:
            return
        if self._untraced:
            participant = replace(self.participant(process), traced=self._untraced)
            self.runs[-1].busy, self._untraced = take_traces([participant]).runs[participant].busy, ()
        if lacking := self._readings_lacking:
            self.runs[-1].readings |= read_memory_apart(self.participant(), lacking)
        elif self._may_leak_unseen:
            self._has_sought_a_leak = True
            found = read_memory_apart(self.participant(), [HOST_MEMORY])[HOST_MEMORY]
            self.runs[-1].readings |= {HOST_MEMORY: found} if isinstance(found, Reading) and found.warnings else {}

    @property
    def _may_leak_unseen(self) -> bool:
        """Tell whether most processes grew while they were timed, in a case that has no reading of host memory."""
        if self.processes_lacking or self._has_sought_a_leak or HOST_MEMORY in readings_of(self.runs):
            return False
        growth = statistics.median_low(run.host_growth for run in self.runs)
        return HOST_MEMORY in self._unasked and growth >= GROWTH_BYTES

    def meet(self, fault: Fault, was_alone: bool) -> None:
        """Fail, or get fresh processes from now on if the fault may have been another case's doing."""
        if not was_alone and may_come_from_sharing(fault, has_run_before=bool(self.runs)):
            self.is_alone = True
        else:
            self.fault = fault

    @property
    def _summary(self) -> Summary:
        return Summary(self.target, self.case, self.runs, self.fault, self.plan.single_steps, self._note)

    def numbers(self, series: str) -> Measurement:
        """Give a series' measurement without its conditions, or raise the fault that it has in its place."""
        return self._summary.numbers(series)

    def value(self, series: str) -> float:
        value = self.numbers(series).value
        assert value is not None
        return value

    def measurements(self) -> list[Measurement]:
        """Give one for each series. A fault becomes their status, so that other cases go on."""
        came = [*readings_of(self.runs), *([GPU_TIME] if any(run.busy for run in self.runs) else [])]
        unasked = [series for series in self._unasked if series in came]
        return [self._summary.measurement(series) for series in (*self.job.series, *unasked)]
