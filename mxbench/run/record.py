"""One commit in one environment on one machine, during a run: what is stored of it, and what the run has added."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core import console
from ..core.benchmark import Job
from ..core.deadline import Deadline
from ..core.measurement import OK, WIDE, Measurement
from ..core.reason import Reason
from ..sampling.plan import Plan
from ..sampling.sampler import Measured
from ..sampling.summary import without_numbers
from ..sampling.workers import Fault
from ..subject.environments import Environment
from ..subject.git import Revision
from .storage import Addition, Address, Storage, Unasked

DOES_NOT_BUILD = "the commit does not build"
OUT_OF_TIME = "it did not fit into --max-time; --skip-existing goes on from here"

Key = tuple[str, str]  # a benchmark's stored name, and a case's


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
    shows_output: bool = False  # what every case prints, as with `asv run --show-stderr`


@dataclass(frozen=True)
class Result:
    """What a task has measured of one job at one commit."""

    place: int  # among all that the task was asked for
    measurements: Sequence[Measurement]
    is_skipped: bool  # its framework is absent, which says nothing of the commit


@dataclass(frozen=True)
class Outcome:
    machine: Mapping[str, str]
    revision: Revision | None  # None is the working tree
    environment: str
    measured: Measured
    stored_in: Path | None


class Record:
    def __init__(
        self,
        machine: Mapping[str, str],
        environment: Environment,
        revision: Revision | None,
        options: Options,
        storage: Storage,
        stores: bool,
    ) -> None:
        self._machine, self._environment, self._revision = machine, environment, revision
        self._options, self._storage = options, storage
        self._address = Address(machine, environment, revision) if revision and stores else None
        self._path = self._address.read().path if self._address else None
        self.skipped: Mapping[Key, Measurement] = {}  # what is stored, and is not to be measured again
        self._found: dict[Key, Measurement] = {}
        self._timed: set[Key] = set()  # those that have samples from this run

    def _known(self, job: Job, series: str) -> Measurement | None:
        return self._found.get(job.case.key(series)) or self.skipped.get(job.case.key(series))

    def knows(self, job: Job) -> bool:
        return any(self._known(job, series) for series in job.series)

    def lacking(self, job: Job) -> Job:
        """Keep the series of a job that are neither measured nor to be skipped."""
        return Job(job.case, [series for series in job.series if not self._known(job, series)])

    def timed_here(self, job: Job) -> Job:
        return Job(job.case, [series for series in job.series if job.case.key(series) in self._timed])

    def outcome(self, jobs: Sequence[Job]) -> Outcome:
        measured = [(job.case, self._measurements(job)) for job in jobs if self.knows(job)]
        stored_in = self._path if self._path and self._path.exists() else None
        return Outcome(self._machine, self._revision, self._environment.name, measured, stored_in)

    def _measurements(self, job: Job) -> list[Measurement]:
        """Give one for each series, and those that came unasked. What is lacking was left for want of time."""
        left = without_numbers(job, Fault(Reason.OUT_OF_TIME, OUT_OF_TIME))
        asked = [self._known(job, series) or blank for series, blank in zip(job.series, left, strict=True)]
        return [*asked, *filter(None, (self._known(job, series) for series in job.case.benchmark.unasked_series))]

    def add(self, job: Job, result: Result) -> None:
        """Store a result. A time that the run has taken already is pooled with it, unless the card was another."""
        new, before = result.measurements, self._found
        if result.is_skipped:
            self._note(new)
            return
        if (key := job.case.key(job.series[0])) in self._timed:
            is_alike, new = before[key].facts == new[0].facts, [each for each in new if each.status == OK]
            self._store(new, append=True)
            self._note([before[each.benchmark, each.case].pooled_with(each) if is_alike else each for each in new])
        else:
            unasked = [each.series for each in new[len(job.series) :]]
            replaced = self._store(new, self._options.append, (job.case.benchmark, unasked) if unasked else None)
            self._note([_beside_what_it_replaces(each, replaced) for each in new])
        self._timed.update((each.benchmark, each.case) for each in new if each.samples)
        for warning in (warning for each in new for warning in each.warnings if warning != WIDE):
            console.warn_once(warning)

    def add_failed_build(self, jobs: Sequence[Job]) -> None:
        new = [each for job in jobs for each in without_numbers(job, Fault(Reason.NO_BUILD, DOES_NOT_BUILD))]
        self._store(new, self._options.append)
        self._note(new)

    def leave(self, jobs: Sequence[Job], fault: Fault) -> None:
        """Give what the jobs lack a fault that is shown and not stored, since it says nothing of the commit."""
        self._note([each for job in jobs for each in without_numbers(self.lacking(job), fault)])

    def _note(self, new: Sequence[Measurement]) -> None:
        self._found.update({(each.benchmark, each.case): each for each in new})

    def _store(self, new: Sequence[Measurement], append: bool, unasked: Unasked | None = None) -> list[Measurement]:
        return self._storage.add(Addition(self._address, new, append, unasked)) if self._address and new else []


def _beside_what_it_replaces(new: Measurement, replaced: Sequence[Measurement]) -> Measurement:
    earlier = (old for old in replaced if (old.benchmark, old.case) == (new.benchmark, new.case))
    return replace(new, replaces=next((old for old in earlier if old.is_from_other_conditions_than(new)), None))
