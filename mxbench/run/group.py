"""Measuring the commits that take turns. A task is some cases at all of them, so a case has one card for them all."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from ..core import console
from ..core.benchmark import Job, label_of, most_cards, one_of_each_kind
from ..core.reason import Reason
from ..executors.executor import Executor
from ..executors.tasks import Done, Effort, Task
from ..sampling.launcher import Launcher
from ..sampling.target import Target
from ..sampling.workers import Fault
from ..subject.building import BuildFailed
from ..subject.code import Code
from ..subject.git import Revision
from .dividing import Part, divide
from .measuring import Measuring, Wanted
from .record import OUT_OF_TIME, Options, Outcome, Record
from .skipping import Skipping, Stored
from .storage import Storage

Meanwhile = Callable[[Outcome], object]


@dataclass
class Commit:
    """One commit in one environment, or with no revision the working tree."""

    launcher: Launcher
    revision: Revision | None
    code: Code | None = None  # once it is built
    has_failed: bool = False  # to build
    records: dict[str, Record] = field(default_factory=dict)  # by machine


class Group:
    def __init__(
        self, executor: Executor, commits: Sequence[Commit], jobs: Sequence[Job], options: Options, storage: Storage
    ) -> None:
        self._executor, self._commits, self._jobs = executor, commits, jobs
        self._options, self._storage = options, storage
        self._environment, self._kinds = commits[0].launcher.environment, one_of_each_kind(jobs)
        self._looked_up_on = ""  # the machine of a cluster whose stored results are known

    def measure(self, to_follow: float, meanwhile: Meanwhile | None = None) -> None:
        """Build the commits, and measure and store what they lack. `to_follow` is as for `Effort`."""
        for machine in self._executor.widths:
            for commit in self._commits:
                self._record(commit, machine)  # which refuses a file that could not be written afterwards
        new = [commit for commit in self._commits if not commit.code and not commit.has_failed]
        if installs := self._environment.installs:  # a commit that is complete is not worth its build
            self._look_up(new)
        built = [commit for commit in new if self._is_worth_building(commit) and self._build(commit)]
        self._look_up(built if installs else new)
        self._run([commit for commit in self._commits if commit.code], to_follow, meanwhile)

    def outcomes(self, commit: Commit) -> Iterator[Outcome]:
        """Give a commit's outcome on each machine. Each of a cluster's machines has only what it ran."""
        for machine in self._executor.widths:
            records = [self._record(commit, machine)] if machine else commit.records.values()
            unknown = [job for job in self._jobs if not any(record.knows(job) for record in records)]
            self._record(commit, machine).leave(unknown, Fault(Reason.OUT_OF_TIME, OUT_OF_TIME))
        outcomes = (record.outcome(self._jobs) for _, record in sorted(commit.records.items()))
        return (outcome for outcome in outcomes if outcome.measured)

    def _record(self, commit: Commit, name: str) -> Record:
        """Give a commit's record on a machine. With no name it is a cluster's, which only a job can name."""
        name = name or self._looked_up_on or next(iter(self._executor.machines), "")
        if name not in commit.records:
            machine, revision = self._executor.machines.get(name), commit.revision or self._options.claimed
            stores, described = bool(machine) and self._options.stores, machine or self._executor.machine
            record = Record(described, self._environment, revision, self._options, self._storage, stores)
            commit.records[name] = record
            if commit.has_failed:
                record.add_failed_build(self._jobs)
        return commit.records[name]

    def _is_worth_building(self, commit: Commit) -> bool:
        if self._options.deadline.has_passed:
            return False
        records = [self._record(commit, machine) for machine in self._executor.widths]
        return any(record.lacking(job).series for record in records for job in self._jobs)

    def _build(self, commit: Commit) -> bool:
        try:
            code = commit.launcher.use(commit.revision)
        except BuildFailed as failure:
            console.complain(str(failure))
            commit.has_failed = True
            for record in commit.records.values():
                record.add_failed_build(self._jobs)
            return False
        self._executor.prepare(commit.launcher, self._jobs)
        commit.code = code
        return True

    def _look_up(self, commits: Sequence[Commit]) -> None:
        """Find the stored results that are to be skipped. Only a slot can tell whether their conditions still hold."""
        executor, options = self._executor, self._options
        commits = [commit for commit in commits if commit.revision or options.claimed]
        if not (options.skip and options.stores and commits):
            return
        skipping = Skipping(self._jobs, options.skip, executor.mixes_cards, executor.mixes_nodes)
        stored = [
            Stored(commit.launcher, revision, is_built=bool(commit.code))
            for commit in commits
            if (revision := commit.revision or options.claimed)
        ]
        work = partial(skipping.look_up, stored)
        tasks = [Task(work, "Looking for stored results", machine=machine) for machine in executor.widths]
        for _, outcome in executor.run(tasks, Effort(executor.deadline)):
            if isinstance(outcome, Done):
                self._looked_up_on = outcome.machine["machine"]
                for commit, measurements in zip(commits, outcome.value, strict=True):
                    self._record(commit, self._looked_up_on).skipped = measurements

    def _wanted(self, commits: Sequence[Commit], job: Job, machine: str) -> list[Wanted]:
        """List what is to be measured of a job. The commit that two groups have in common is timed again, if another
        is to be held against it."""
        records = [self._record(commit, machine) for commit in commits]
        lacking = [record.lacking(job) for record in records]
        if not any(each.series for each in lacking):
            return []
        wanted = (
            Wanted(place, its_own if its_own.series else record.timed_here(job), is_new=bool(its_own.series))
            for place, (record, its_own) in enumerate(zip(records, lacking, strict=True))
        )
        return [each for each in wanted if each.job.series]

    def _run(self, commits: Sequence[Commit], to_follow: float, meanwhile: Meanwhile | None) -> None:
        executor, options = self._executor, self._options
        targets = [Target(commit.launcher, commit.code) for commit in commits if commit.code]
        stored_as = [(commit.revision or options.claimed) if options.stores else None for commit in commits]
        planned: list[tuple[Part, Measuring]] = []
        for machine, width in executor.widths.items():
            jobs = [job for job in self._jobs if self._wanted(commits, job, machine)]
            parts = divide(jobs, executor, machine, self._environment, self._commits[0].revision, options.deadline)
            for place, part in enumerate(parts):
                wanted = [
                    [each for job in batch for each in self._wanted(commits, job, machine)] for batch in part.batches
                ]
                turns_left = math.ceil((len(parts) * (1 + to_follow) - place) / width)
                planned.append((part, Measuring(targets, stored_as, wanted, self._kinds, options, turns_left)))
        tasks = [
            Task(
                work.run,
                label_of(part.jobs),
                len(part.jobs),
                part.machine,
                part.card,
                part.stage,
                most_cards(part.jobs),
            )
            for part, work in planned
        ]
        lost = []
        for place, outcome in executor.run(tasks, Effort(options.deadline, to_follow)):
            part, work = planned[place]
            if isinstance(outcome, Done):
                for result in outcome.value:
                    wanted_one = work.wanted[result.place]
                    self._record(commits[wanted_one.target], outcome.machine["machine"]).add(wanted_one.job, result)
                if meanwhile:
                    record = self._record(commits[0], outcome.machine["machine"])
                    meanwhile(record.outcome([job for job in self._jobs if not record.lacking(job).series]))
            elif outcome.failure:
                lost.append((part, Fault(Reason.FAILED, outcome.failure)))
        for part, fault in lost:  # by now a cluster may have named its machine
            for commit in commits:
                self._record(commit, part.machine).leave(part.jobs, fault)
