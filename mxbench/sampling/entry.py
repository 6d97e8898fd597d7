"""A job at one commit while it is measured: what its processes have given, and whether it needs another."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from ..core.benchmark import Case, Job, OrdinaryBenchmark
from ..core.measurement import FAILED, NOT_AVAILABLE, OK, Disturbance, Measurement, summarise
from ..core.privacy import public_text
from ..core.reason import Reason
from ..subject.code import Code
from ..worker.session import Built
from . import plan as limits
from .launcher import Launcher
from .peaks import peaks
from .plan import Plan
from .workers import Fault

ON_THE_CPU = "ran on the CPU, as this suite always does"
FROM_THE_CARD = ("gpu_memory", "energy")

Measured = Sequence[tuple[Case, Sequence[Measurement]]]


@dataclass(frozen=True)
class Sample:
    """What one process gave for one series."""

    timings: Sequence[float]
    disturbances: frozenset[str] = frozenset()  # of the card

    @property
    def value(self) -> float:
        return statistics.median(self.timings)


@dataclass
class Reading:
    """GPU memory or energy."""

    value: float
    note: str = ""
    warnings: set[str] = field(default_factory=set)


@dataclass
class Tally:
    visits: int = 0
    samples: dict[str, list[Sample]] = field(default_factory=dict)  # by series, as are the next four
    number: dict[str, int] = field(default_factory=dict)  # steps in a timing
    settled: dict[str, float] = field(default_factory=dict)  # seconds a step, after the first process's warm-up
    queueing: dict[str, float | None] = field(default_factory=dict)  # Python's share of a step
    readings: dict[str, Reading | Fault] = field(default_factory=dict)
    built: Built = field(default_factory=Built)
    warnings: set[str] = field(default_factory=set)
    is_sampled: bool = True  # False for an ordinary benchmark that gives one number
    file_bytes: int = 0  # of an ordinary benchmark's latest process
    uses_card: bool = False  # whether an ordinary benchmark was seen to open it
    is_alone: bool = False  # it met a fault beside other cases or after them, and so gets fresh processes to itself


class Entry:
    def __init__(self, launcher: Launcher, job: Job, code: Code, plan: Plan) -> None:
        self.case, self.series, self.code, self.plan = job.case, job.series, code, plan
        self.launcher = launcher.for_suite(self.case.suite)
        self.steps = [step for step in reversed(self.case.suite.steps) if step in job.series]
        self.tally = Tally(warnings=set(self.launcher.standing_warnings) if not self.is_ordinary else set())
        hint = launcher.skips(self.case)
        self.fault = Fault(Reason.UNSUPPORTED, hint) if hint else None
        self._note = ON_THE_CPU if launcher.card and not self.launcher.card else ""

    @property
    def is_ordinary(self) -> bool:
        return isinstance(self.case.suite, OrdinaryBenchmark)

    @property
    def is_timed(self) -> bool:
        suite = self.case.suite
        if isinstance(suite, OrdinaryBenchmark):
            return bool(suite.entry["is_timed"] and self.steps)
        return bool(self.steps) or "cold_start" in self.series

    @property
    def readings_to_take(self) -> list[str]:
        wanted = [series for series in FROM_THE_CARD if series in self.series] if self.launcher.card else []
        return [series for series in wanted if series not in self.tally.readings]

    @property
    def fewest_visits(self) -> int:
        if not self.is_timed:
            return 1 if self.steps or self.readings_to_take or self.tally.visits else 0
        suite = self.case.suite
        own = suite.entry["rounds"] if isinstance(suite, OrdinaryBenchmark) else 0
        return self.plan.rounds or max(own, limits.FEWEST_PROCESSES)

    @property
    def cold_starts_lacking(self) -> int:
        """Beside warm steps, which share processes on a card, fewer are taken."""
        wanted = min(self.fewest_visits, limits.FEWEST_COLD_STARTS) if self.steps else self.fewest_visits
        return max(0, wanted - len(self.tally.samples.get("cold_start", ()))) if "cold_start" in self.series else 0

    @property
    def needs_more(self) -> bool:
        return not self.fault and self.tally.visits < self.fewest_visits

    @property
    def would_gain(self) -> bool:
        """Whether a further process could replace a disturbed sample, or tighten a time."""
        if self.fault or self.plan.rounds or not self.is_timed or not self.tally.visits:
            return False
        for samples in (self.tally.samples[step] for step in self.steps):
            clean = sum(not sample.disturbances for sample in samples)
            can_get_enough = clean + limits.MOST_WITH_RETAKES - len(samples) >= limits.FEWEST_PROCESSES
            if 0 < clean < limits.FEWEST_PROCESSES and can_get_enough:  # a card that is always throttled stays so
                return True
            if len(samples) < limits.MOST_PROCESSES and not limits.is_tight([s.value for s in _kept(samples)]):
                return True
        return False

    def value(self, series: str) -> float:
        """Raises the fault where there is none."""
        found = self.fault or self.tally.readings.get(series)
        if isinstance(found, Fault):
            raise found
        return found.value if found else statistics.median(s.value for s in _kept(self.tally.samples[series]))

    def measurements(self) -> list[Measurement]:
        """One for each series. A fault becomes their status, so that other cases go on."""
        found = [self._measurement(series) for series in dict.fromkeys([*self.series, *self.tally.readings])]
        if self.launcher.skips(self.case):
            return found
        facts, source = self.launcher.facts(self.case.suite.framework), self.code.digest or self.tally.built.source
        return [replace(each, facts=facts, source=source, is_disturbed=_is_disturbed(each)) for each in found]

    def _measurement(self, series: str) -> Measurement:
        tally, blank = self.tally, _blank(self.case, series)
        if series in FROM_THE_CARD and not self.launcher.card and not self.launcher.skips(self.case):
            return _without_a_number(blank, Fault(Reason.UNSUPPORTED, "it ran on the CPU"))
        found = self.fault or tally.readings.get(series)
        if isinstance(found, Fault):
            return _without_a_number(blank, found)
        if found:
            return replace(blank, value=found.value, note=found.note, warnings=sorted(found.warnings), processes=1)
        samples = _kept(tally.samples[series])
        values = [sample.value for sample in samples]
        if self.plan.single_steps or (tally.visits == 1 and tally.is_sampled):
            values = [timing for sample in samples for timing in sample.timings]
        work, queueing = tally.built.work.get(series, {}), tally.queueing.get(series)
        return replace(
            blank,
            **(summarise(values) if tally.is_sampled else {"value": values[0]}),
            number=tally.number.get(series, 1),
            processes=len(samples),
            note="; ".join(filter(None, [self._note, tally.built.note])),
            warnings=sorted(tally.warnings.union(*(sample.disturbances for sample in samples))),
            work=work,
            peaks=peaks(self.launcher, self.case.suite.framework, tally.built.dtype or self.case.dtype, work),
            queueing=queueing and round(queueing, 3),
        ).marked_if_wide()


def _is_disturbed(measurement: Measurement) -> bool:
    return any(isinstance(warning, Disturbance) for warning in measurement.warnings)


def _kept(samples: Sequence[Sample]) -> Sequence[Sample]:
    clean = [sample for sample in samples if not sample.disturbances]
    return clean if len(clean) >= limits.FEWEST_PROCESSES else samples


def without_numbers(job: Job, fault: Fault) -> list[Measurement]:
    return [_without_a_number(_blank(job.case, series), fault) for series in job.series]


def _without_a_number(blank: Measurement, fault: Fault) -> Measurement:
    status = NOT_AVAILABLE if fault.not_available else FAILED
    return replace(blank, status=status, reason=fault.reason, note=public_text(str(fault)))


def _blank(case: Case, series: str) -> Measurement:
    suite = case.suite
    name, version, unit = suite.stored_name(series), suite.stored_version(series), suite.unit(series)
    return Measurement(
        name, case.name, case.params, version, unit, OK, reprs=case.reprs, higher_is_better=suite.declared(series)
    )
