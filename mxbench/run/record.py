"""One commit in one environment during a run: what is stored of it, and what the run has added."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..core.benchmark import Benchmark, Job
from ..core.deadline import Deadline
from ..core.measurement import CARD, NOT_AVAILABLE, OK, WIDE, Measurement
from ..core.reason import Reason
from ..sampling.entry import Entry, Measured, without_numbers
from ..sampling.launcher import Launcher
from ..sampling.plan import Plan
from ..sampling.workers import Fault
from ..subject.code import Code
from ..subject.git import Revision
from .storage import Addition, Address, Storage

DOES_NOT_BUILD = "the commit does not build"
OUT_OF_TIME = "it did not fit into --max-time; --skip-existing goes on from here"
OF_A_NODE = {"cpu", "kernel", "driver", "driver_cuda", "power_limit"}  # the facts in which a cluster's nodes differ
SET_BY_US = {"MXNET_USE_FUSION"}  # under an old driver, once the framework has started


@dataclass(frozen=True)
class Options:
    plan: Plan = field(default_factory=Plan)
    stores: bool = True
    skip: Collection[str] = ()  # a series already stored with one of these statuses is not measured again
    append: bool = False
    timeout: float | None = None
    # The commit that an existing interpreter holds, on the user's word.
    claimed: Revision | None = None
    deadline: Deadline = field(default_factory=Deadline)
    on_any_card: bool = False  # whether what another of the machine's equal cards has stored counts as stored
    on_any_node: bool = False  # likewise for a cluster's other nodes, unless their driver or kernel was older
    shows_output: bool = False  # what every case prints, as with `asv run --show-stderr`


@dataclass(frozen=True)
class Outcome:
    machine: Mapping[str, str]
    revision: Revision | None  # None is the working tree
    environment: str
    measured: Measured
    stored_in: Path | None


@dataclass
class Found:
    """What a run has of one commit, by benchmark and case."""

    measurements: dict[tuple[str, str], Measurement] = field(default_factory=dict)
    timed: set[tuple[str, str]] = field(default_factory=set)  # those that have samples from this run

    def of(self, jobs: Sequence[Job]) -> "Found":
        keys = {_key(job, series) for job in jobs for series in (*job.series, "gpu_memory")}
        return Found({key: self.measurements[key] for key in keys & self.measurements.keys()}, self.timed & keys)


class Record:
    def __init__(
        self,
        launcher: Launcher,
        revision: Revision | None,
        machine: Mapping[str, str],
        options: Options,
        storage: Storage,
    ) -> None:
        self.launcher, self.machine, self._options, self._storage = launcher, machine, options, storage
        self.installed = revision if launcher.environment.has_commits else None
        self.revision = self.installed or options.claimed
        stored_under = self.revision if options.stores else None
        self._address = stored_under and Address(machine, launcher.environment, stored_under)
        self.file = self._address.read() if self._address else None  # as it was before this record
        self.code: Code | None = None  # once it is built
        self.found = Found()

    def lacking(self, job: Job) -> Job:
        """The series that are neither measured nor to be skipped as stored."""
        return Job(job.case, [series for series in job.series if not self._known(job, series)])

    def timed_here(self, job: Job) -> Job:
        return Job(job.case, [series for series in job.series if _key(job, series) in self.found.timed])

    def outcome(self, jobs: Sequence[Job]) -> Outcome:
        measured = [(job.case, self.measurements(job)) for job in jobs]
        stored_in = self.file.path if self.file and self.file.path.exists() else None
        return Outcome(self.machine, self.revision, self.launcher.environment.name, measured, stored_in)

    def measurements(self, job: Job) -> list[Measurement]:
        """What is lacking was left for want of time. An ordinary benchmark's GPU memory comes unasked."""
        left = without_numbers(job, Fault(Reason.OUT_OF_TIME, OUT_OF_TIME))
        asked = [self._known(job, series) or blank for series, blank in zip(job.series, left, strict=True)]
        unasked = None if "gpu_memory" in job.series else self.found.measurements.get(_key(job, "gpu_memory"))
        return [*asked, unasked] if unasked else asked

    def _known(self, job: Job, series: str) -> Measurement | None:
        """Return what this run has measured of a series, or else a stored measurement that is to be skipped."""
        suite, key = job.case.suite, _key(job, series)
        old = self.file.measurements.get(key) if self.file and self._options.skip else None
        if key in self.found.measurements or not old or self.launcher.skips(job.case):
            return self.found.measurements.get(key)
        is_skipped = old.version == suite.stored_version(series) and old.status in self._options.skip
        may_work_now = old.status == NOT_AVAILABLE and old.reason == Reason.UNREADABLE
        return old if is_skipped and not may_work_now and self._has_conditions(suite, old.facts) else None

    def _has_conditions(self, suite: Benchmark, stored: Mapping[str, str]) -> bool:
        """Say whether these facts still hold. A build can take hours, so before it only those count that need none."""
        launcher = self.launcher.for_suite(suite)
        if self.code:
            now = launcher.facts(suite.framework)
            names = {*now, *stored}
        elif stored:
            now = launcher.facts_without_starting(suite.framework)
            names = {*now, *filter(str.isupper, stored.keys() - SET_BY_US)}
        else:  # stock asv records none, and neither does a build that failed
            return True
        if self._options.on_any_node and not (CARD in now and now[CARD] == stored.get(CARD)):
            if _software(now) > _software(stored):
                return False
            names -= OF_A_NODE
        if self._options.on_any_card:
            names.discard(CARD)
        return all(now.get(name) == stored.get(name) for name in names)

    def add_entry(self, entry: Entry) -> None:
        """A time that the run has taken already is pooled with the new one, unless the card was another."""
        new, before = entry.measurements(), self.found.measurements
        if self.launcher.skips(entry.case):
            return self._note(new)
        with_memory = entry.case.suite if len(new) > len(entry.series) else None
        if (key := (new[0].benchmark, new[0].case)) in self.found.timed:
            is_alike, new = before[key].facts == new[0].facts, [each for each in new if each.status == OK]
            self._store(new, append=True)
            self._note([before[each.benchmark, each.case].pooled_with(each) if is_alike else each for each in new])
        else:
            self._store(new, self._options.append, with_memory)
            self._note(new)
        self.found.timed.update((each.benchmark, each.case) for each in new if each.samples)
        for warning in (warning for each in new for warning in each.warnings if warning != WIDE):
            self._storage.warn_once(warning)
        return None

    def add_failed_build(self, jobs: Sequence[Job]) -> None:
        new = [each for job in jobs for each in without_numbers(job, Fault(Reason.NO_BUILD, DOES_NOT_BUILD))]
        self._store(new, self._options.append)
        self._note(new)

    def _note(self, new: Sequence[Measurement]) -> None:
        self.found.measurements.update({(each.benchmark, each.case): each for each in new})

    def _store(self, new: Sequence[Measurement], append: bool, with_memory: Benchmark | None = None) -> None:
        if self._address and new:
            self._storage.add(Addition(self._address, new, append, with_memory))


def _key(job: Job, series: str) -> tuple[str, str]:
    return job.case.benchmark(series), job.case.name


def _software(facts: Mapping[str, str]) -> list[list[int]]:
    """Give a key that orders nodes by the age of their driver, and then of their kernel."""
    return [[*map(int, re.findall(r"[0-9]+", facts.get(name, "")))] for name in ("driver_cuda", "driver", "kernel")]
