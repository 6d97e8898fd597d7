"""A job at one target while a run measures it: what its processes have given, and the measurements that follow."""

import statistics
from collections.abc import Sequence
from dataclasses import replace

from ..core.benchmark import Case, Job
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Disturbance, Measurement, summarise
from ..core.metric import FROM_THE_CARD
from ..core.privacy import public_text
from ..core.reason import Reason
from .peaks import peaks
from .plan import Plan
from .process_run import Participant, ProcessRun, Reading, Sample
from .readings import read_memory_apart, take_round_with_readings
from .round import may_come_from_sharing, take_round_alone
from .sharing import SharedProcess, can_share
from .target import Target
from .workers import Fault

# Each process gives one sample. With six a side, asv's rank test can call no difference significant, however large.
FEWEST_PROCESSES = 7
FEWEST_COLD_STARTS = 2  # on a card, where each costs a process; with one, asv would take the value for exact
ON_THE_CPU = "ran on the CPU, as this suite always does"

Measured = Sequence[tuple[Case, Sequence[Measurement]]]


class Sampler:
    def __init__(self, target: Target, job: Job, plan: Plan, takes_unasked_series: bool = True) -> None:
        self.job, self.case, self.plan = job, job.case, plan
        self.target = target.for_benchmark(job.case.benchmark)
        self.runs: list[ProcessRun] = []
        hint = target.launcher.skips(job.case)
        self.fault = Fault(Reason.UNSUPPORTED, hint) if hint else None
        self.is_alone = False  # it met a fault beside other cases or after them, and so gets fresh processes to itself
        self._unasked = job.case.benchmark.unasked_series if takes_unasked_series else []
        self._note = ON_THE_CPU if target.launcher.card and not self.target.launcher.card else ""

    @property
    def is_timed(self) -> bool:
        return self.case.benchmark.is_timed and bool(self.job.steps or "cold_start" in self.job.series)

    @property
    def processes_lacking(self) -> int:
        """Count the processes that it must still get before it has a result."""
        if self.is_timed:
            fewest = self.plan.rounds or max(self.case.benchmark.fewest_rounds, FEWEST_PROCESSES)
        else:
            fewest = 1 if self.job.steps or self._readings_lacking else 0
        return 0 if self.fault else max(0, fewest - len(self.runs))

    @property
    def cold_starts_lacking(self) -> int:
        """Count the fresh processes that it must still get. Beside warm steps, which can share one, few are taken."""
        if "cold_start" not in self.job.series:
            return 0
        lacking = FEWEST_COLD_STARTS - len(self.samples("cold_start")) if self.job.steps else self.processes_lacking
        return max(0, min(lacking, self.processes_lacking))

    @property
    def _readings(self) -> dict[str, Reading | Fault]:
        return {series: reading for run in self.runs for series, reading in run.readings.items()}

    @property
    def _readings_lacking(self) -> list[str]:
        wanted = [series for series in FROM_THE_CARD if series in self.job.series] if self.target.launcher.card else []
        return [series for series in wanted if series not in self._readings]

    def samples(self, series: str) -> list[Sample]:
        return [run.samples[series] for run in self.runs if series in run.samples]

    def kept_samples(self, series: str) -> list[Sample]:
        """Leave out the samples that the card's state has spoiled, if enough others remain."""
        clean = [sample for sample in self.samples(series) if not sample.disturbances]
        return clean if len(clean) >= FEWEST_PROCESSES else self.samples(series)

    def participant(self, process: SharedProcess | None = None) -> Participant:
        return Participant(replace(self.target, process=process), self.case, self.job.steps, self.runs)

    def take_round(self, process: SharedProcess) -> None:
        """Get one more process, which takes no turns with others."""
        # Its first is fresh, since a shared one cannot tell which files it uses.
        wants_a_fresh_one = not self.runs or 0 < self.processes_lacking <= self.cold_starts_lacking
        if self.is_alone or (wants_a_fresh_one and can_share(self.target.launcher, self.case)):
            process.close()
        participant, card = self.participant(None if self.is_alone else process), self.target.launcher.card
        try:
            if card and self._readings_lacking:
                run = take_round_with_readings(participant, self.plan, card, self._readings_lacking)
            else:
                run = take_round_alone(participant, self.plan)
            if card and run.uses_card and self._unasked and not self._readings:
                run.readings["gpu_memory"] = read_memory_apart(participant, card)
            self.runs.append(run)
        except Fault as fault:
            self.meet(fault, was_alone=participant.target.was_fresh)

    def meet(self, fault: Fault, was_alone: bool) -> None:
        """Fail, or get fresh processes from now on if the fault may have been another case's doing."""
        if not was_alone and may_come_from_sharing(fault, has_run_before=bool(self.runs)):
            self.is_alone = True
        else:
            self.fault = fault

    def value(self, series: str) -> float:
        """Give the value of a series, or raise the fault that it has in its place."""
        found = self.fault or self._readings.get(series)
        if isinstance(found, Fault):
            raise found
        return found.value if found else statistics.median(sample.value for sample in self.kept_samples(series))

    def measurements(self) -> list[Measurement]:
        """Give one for each series. A fault becomes their status, so that other cases go on."""
        found = [self._measurement(series) for series in dict.fromkeys([*self.job.series, *self._readings])]
        if self.target.launcher.skips(self.case):
            return found
        facts = self.target.launcher.facts(self.case.benchmark.framework)
        source = self.target.code.digest or (self.runs[0].built.source if self.runs else "")
        return [replace(each, facts=facts, source=source, is_disturbed=_is_disturbed(each)) for each in found]

    def _measurement(self, series: str) -> Measurement:
        launcher, blank = self.target.launcher, _blank(self.case, series)
        if series in FROM_THE_CARD and not launcher.card and not launcher.skips(self.case):
            return _without_a_number(blank, Fault(Reason.UNSUPPORTED, "it ran on the CPU"))
        found = self.fault or self._readings.get(series)
        if isinstance(found, Fault):
            return _without_a_number(blank, found)
        if found:
            return replace(blank, value=found.value, note=found.note, warnings=sorted(found.warnings), processes=1)
        first, samples = self.runs[0], self.kept_samples(series)
        values = [sample.value for sample in samples]
        if self.plan.single_steps or len(self.runs) == 1:
            values = [timing for sample in samples for timing in sample.timings]
        is_one_number = series in first.warm and first.warm[series].is_one_number
        work, queueing = first.built.work.get(series, {}), first.queueing.get(series)
        warnings = set[str]().union(*(run.warnings for run in self.runs), *(each.disturbances for each in samples))
        return replace(
            blank,
            **({"value": values[0]} if is_one_number else summarise(values)),
            number=samples[0].number,
            processes=len(samples),
            note="; ".join(filter(None, [self._note, first.built.note])),
            warnings=sorted(warnings),
            work=work,
            peaks=peaks(launcher, self.case.benchmark.framework, first.built.dtype or self.case.dtype, work),
            queueing=queueing and round(queueing, 3),
        ).marked_if_wide()


def _is_disturbed(measurement: Measurement) -> bool:
    return any(isinstance(warning, Disturbance) for warning in measurement.warnings)


def without_numbers(job: Job, fault: Fault) -> list[Measurement]:
    return [_without_a_number(_blank(job.case, series), fault) for series in job.series]


def _without_a_number(blank: Measurement, fault: Fault) -> Measurement:
    status = NOT_AVAILABLE if fault.not_available else FAILED
    return replace(blank, status=status, reason=fault.reason, note=public_text(str(fault)))


def _blank(case: Case, series: str) -> Measurement:
    metric = case.metric(series)
    names = metric.name, case.name, case.params, metric.version, metric.unit
    return Measurement(*names, OK, reprs=case.reprs, higher_is_better=metric.higher_is_better)
