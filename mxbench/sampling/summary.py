"""Making a case's measurements from the samples and readings of its processes."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from ..core import clocks
from ..core.benchmark import Case, Job
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Disturbance, Measurement, summarise
from ..core.metric import ENERGY, FROM_THE_CARD, GPU_TIME, MEMORY
from ..core.privacy import public_text
from ..core.reason import Reason
from .peaks import peaks
from .process_run import Power, ProcessRun, Reading, Sample, readings_of, samples_of
from .target import Target
from .tracing import LARGEST_EXCESS, check_against_the_step
from .workers import Fault

# Each process gives one sample. With six a side, asv's rank test can call no difference significant, however large.
FEWEST_PROCESSES = 7
INTERRUPTED = "the run was interrupted before it had taken this figure"
UNSTEADY = Disturbance("The card's clock differed from process to process: `mxbench doctor` says how to lock it.")


def unspoiled(samples: Sequence[Sample]) -> list[Sample]:
    return [sample for sample in _at(clocks.sustained, samples) if not sample.disturbances]


def kept(samples: Sequence[Sample]) -> list[Sample]:
    """Leave out the samples that the card's state has spoiled, if enough others remain. Otherwise keep those at the
    clock that most have. Where it wanders, keep all, so that their spread shows it."""
    if len(clean := unspoiled(samples)) >= FEWEST_PROCESSES:
        return clean
    usual = _at(statistics.median_high, samples)
    return usual if len(usual) > len(samples) / 2 else list(samples)


def _at(choose: Callable[[Sequence[int]], int], samples: Sequence[Sample]) -> list[Sample]:
    """Keep the samples that were taken at about the SM clock which is chosen among theirs."""
    known = [sample.clocks.sm for sample in samples if sample.clocks]
    if not known:
        return list(samples)
    chosen = choose(known)
    is_capped = any(sample.clocks.is_power_capped for sample in samples if sample.clocks)
    return [each for each in samples if not each.clocks or clocks.are_alike(each.clocks.sm, chosen, is_capped)]


@dataclass(frozen=True)
class Summary:
    target: Target
    case: Case
    runs: Sequence[ProcessRun]
    fault: Fault | None
    has_single_steps: bool  # every timing is a sample, and not only each process's median
    note: str

    def measurement(self, series: str) -> Measurement:
        try:
            found = self.numbers(series)
        except Fault as fault:
            found = _without_a_number(_blank(self.case, series), fault)
        if self.target.launcher.skips(self.case):
            return found
        return replace(
            found,
            facts=self.target.launcher.facts(self.case.benchmark.framework),
            source=self.target.code.digest or (self.runs[0].built.source if self.runs else ""),
            is_disturbed=any(isinstance(warning, Disturbance) for warning in found.warnings),
        )

    def numbers(self, series: str) -> Measurement:
        """Give a series' measurement without its conditions, or raise the fault that it has in its place."""
        launcher, blank = self.target.launcher, _blank(self.case, series)
        if series in FROM_THE_CARD and not launcher.card and not launcher.skips(self.case):
            raise Fault(Reason.UNSUPPORTED, "it ran on the CPU")
        if self.fault:
            raise self.fault
        if series == GPU_TIME:
            return self._gpu_time(blank)
        if series not in (*MEMORY, ENERGY):
            return self._time(blank, series)
        reading = readings_of(self.runs).get(series, Fault(Reason.UNREADABLE, INTERRUPTED))
        if isinstance(reading, Fault):
            raise reading
        return self._energy(blank, reading) if isinstance(reading, Power) else _memory(blank, reading)

    def _of_samples(self, blank: Measurement, taken: Sequence[Sample]) -> Measurement:
        samples = kept(taken)
        values = [sample.value for sample in samples]
        if self.has_single_steps or len(self.runs) == 1:
            values = [timing for sample in samples for timing in sample.timings]
        warnings = set[str]().union(*(run.warnings for run in self.runs), *(each.disturbances for each in samples))
        if len(_at(clocks.sustained, taken)) < min(len(taken), FEWEST_PROCESSES):
            warnings.add(UNSTEADY)
        return replace(
            blank,
            **summarise(values),
            number=samples[0].number,
            processes=len(samples),
            warnings=sorted(warnings),
            clocks=clocks.typical(sample.clocks for sample in samples),
        )

    def _time(self, blank: Measurement, series: str) -> Measurement:
        first, benchmark = self.runs[0], self.case.benchmark
        found = self._of_samples(blank, samples_of(self.runs, series))
        if series in first.warm and first.warm[series].is_one_number:
            found = replace(found, value=first.samples[series].value, quartiles=None, samples=())
        work, queueing = first.built.work.get(series, {}), self._queueing(series)
        return replace(
            found,
            note="; ".join(filter(None, [self.note, first.built.note])),
            work=work,
            peaks=peaks(self.target.launcher, benchmark.framework, first.built.dtype or self.case.dtype, work),
            queueing=queueing and round(queueing, 3),
        ).marked_if_wide()

    def _queueing(self, step: str) -> float | None:
        """Give the share of a step in which the card was idle, or on the CPU that in which Python queued work."""
        traced = [(run, busy) for run in self.runs if isinstance(busy := run.busy.get(step), Sample)]
        if not traced:
            return self.runs[0].queueing.get(step)
        share = statistics.median(busy.value / run.samples[step].value for run, busy in traced)
        return max(0.0, 1 - share) if share <= LARGEST_EXCESS else None

    def _gpu_time(self, blank: Measurement) -> Measurement:
        main = self.case.benchmark.main_step
        traces = [run.busy[main] for run in self.runs if main in run.busy]
        if faults := [trace for run in self.runs for trace in run.busy.values() if isinstance(trace, Fault)]:
            raise faults[0]
        if not traces:
            raise Fault(Reason.UNREADABLE, INTERRUPTED)
        found = self._of_samples(blank, [trace for trace in traces if isinstance(trace, Sample)])
        check_against_the_step(found.samples, [sample.value for sample in kept(samples_of(self.runs, main))])
        return found.marked_if_wide()

    def _energy(self, blank: Measurement, power: Power) -> Measurement:
        timed = self._of_samples(blank, samples_of(self.runs, self.case.benchmark.main_step))
        warnings = sorted({*timed.warnings, *power.warnings})
        joules = [power.watts * seconds for seconds in timed.samples]
        return replace(timed, **summarise(joules), warnings=warnings).marked_if_wide()


def _memory(blank: Measurement, reading: Reading) -> Measurement:
    return replace(blank, **{**vars(reading), "warnings": sorted(reading.warnings)}, processes=1)


def without_numbers(job: Job, fault: Fault) -> list[Measurement]:
    return [_without_a_number(_blank(job.case, series), fault) for series in job.series]


def _without_a_number(blank: Measurement, fault: Fault) -> Measurement:
    status = NOT_AVAILABLE if fault.not_available else FAILED
    return replace(blank, status=status, reason=fault.reason, note=public_text(str(fault)))


def _blank(case: Case, series: str) -> Measurement:
    metric = case.metric(series)
    names = metric.name, case.name, case.params, metric.version, metric.unit
    return Measurement(*names, OK, reprs=case.reprs, higher_is_better=metric.higher_is_better)
