"""A run in a pool. Each piece is some cases at every commit of a group, so a case has one card for them all."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..core import console
from ..core.benchmark import Job, label_of, one_of_each_kind
from ..core.measurement import Measurement
from ..core.reason import Reason
from ..executors.launcher import PoolLauncher
from ..executors.station import Build
from ..executors.tasks import Done, Effort, Pool, Task
from ..sampling.entry import without_numbers
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault
from ..subject.building import BuildFailed
from ..subject.git import Revision
from .card_affinity import homes
from .order import by_last_result
from .piece import Piece, Report, pieces
from .record import OUT_OF_TIME, Found, Options, Outcome
from .storage import Storage


@dataclass
class _Gathered:
    """Of one commit on one machine."""

    measurements: dict[int, Sequence[Measurement]] = field(default_factory=dict)  # by the job's place
    found: Found = field(default_factory=Found)
    path: Path | None = None

    def lacks(self, place: int) -> bool:
        return place not in self.measurements or any(
            each.reason == Reason.OUT_OF_TIME for each in self.measurements[place]
        )


class PooledGroups:
    def __init__(
        self,
        pool: Pool,
        machine: Mapping[str, str],
        jobs: Sequence[Job],
        options: Options,
        storage: Storage,
        commits: int,
    ) -> None:
        """`machine` stands in where no station has named its own. `commits` are those of all groups."""
        self._pool, self._machine, self._jobs, self._storage, self._commits_left = pool, machine, jobs, storage, commits
        self._options = replace(options, on_any_card=True)
        self._places = {id(job): place for place, job in enumerate(jobs)}
        self._kinds = one_of_each_kind(jobs)
        self._carried: dict[str, dict[str, _Gathered]] = {}  # by environment and machine, of the latest commit
        self._gathered: list[dict[str, _Gathered]] = []  # by commit and machine, of the present group

    def measure(self, commits: Sequence[tuple[Launcher, Revision | None]], finished: int) -> Iterator[Outcome]:
        """The outcomes of the first `finished`. The commit after those begins the next group."""
        environment = commits[0][0].environment
        self._commits_left -= len(commits)
        carried = self._carried.get(environment.name, {})
        self._gathered = [carried, *({} for _ in commits[1:])]
        builds = [self._build(*commit, is_wanted=not environment.installs) for commit in commits]
        lacking = self._lacking(builds)
        if environment.installs:  # a commit that is complete is not worth its build
            wanted = [any(places) for places in zip(*lacking.values(), strict=True)]
            wanted[0] = any(wanted) if carried else wanted[0]  # the others are to be held against it
            builds = [self._build(*commit, is_wanted) for commit, is_wanted in zip(commits, wanted, strict=True)]
        self._run(builds, {machine: sorted(set().union(*places)) for machine, places in lacking.items()})
        self._carried[environment.name] = self._gathered[-1]
        for build, gathered in zip(builds[:finished], self._gathered, strict=False):
            yield from (self._outcome(build, name, gathered[name]) for name in sorted(gathered))

    def _outcome(self, build: Build, name: str, gathered: _Gathered) -> Outcome:
        measured = [(self._jobs[place].case, list(found)) for place, found in sorted(gathered.measurements.items())]
        stored_in = gathered.path if gathered.path and gathered.path.exists() else None
        machine, revision = self._pool.machines.get(name, self._machine), build.revision or self._options.claimed
        return Outcome(machine, revision, build.environment.name, measured, stored_in)

    def _build(self, launcher: Launcher, revision: Revision | None, is_wanted: bool) -> Build:
        assert isinstance(launcher, PoolLauncher)
        if not is_wanted or self._options.deadline.has_passed:
            return replace(launcher.build(None), revision=revision)
        try:
            code = launcher.use(revision)
        except BuildFailed as failure:
            console.complain(str(failure))
            return replace(launcher.build(None), revision=revision, has_failed=True)
        launcher.prepare(self._jobs)
        return replace(launcher.build(code), revision=revision)

    def _piece(self, builds: Sequence[Build], jobs: Sequence[Job]) -> Piece:
        carried = {name: each.found.of(jobs) for name, each in self._gathered[0].items()}
        return Piece(builds, jobs, self._kinds, self._options, carried)

    def _lacking(self, builds: Sequence[Build]) -> dict[str, list[set[int]]]:
        """By the pool's machine and by commit, the places of the jobs that are yet to be measured. Only a station
        can tell what is stored under its conditions."""
        everything = range(len(self._jobs))
        lacking = {machine: [set(everything) for _ in builds] for machine in self._pool.widths}
        if not self._options.skip:
            return lacking
        work = self._piece(builds, self._jobs).look_up
        tasks = [Task(work, "Looking for stored results", machine=machine) for machine in lacking]
        for place, outcome in self._pool.run(tasks, Effort(self._options.deadline)):
            if isinstance(outcome, Done):
                name = outcome.machine["machine"]
                self._gather(name, everything, outcome.value)
                lacking[tasks[place].machine] = [{*filter(each[name].lacks, everything)} for each in self._gathered]
        return lacking

    def _run(self, builds: Sequence[Build], lacking: Mapping[str, Sequence[int]]) -> None:
        planned = [each for machine, places in lacking.items() for each in self._plan(builds, machine, places)]
        tasks = [
            Task(self._piece(builds, jobs).measure, label_of(jobs), len(jobs), machine, card, stage)
            for jobs, machine, card, stage in planned
        ]
        undone = []
        for place, outcome in self._pool.run(tasks, Effort(self._options.deadline, self._commits_left / len(builds))):
            jobs, machine, *_ = planned[place]
            if isinstance(outcome, Done):
                reports, additions = outcome.value
                for addition in additions:
                    self._storage.add(addition)
                self._gather(outcome.machine["machine"], [self._places[id(job)] for job in jobs], reports)
            else:
                undone.append((jobs, machine, outcome.failure))
        for jobs, machine, failure in undone:  # by now a cluster may have named its machine
            fault = Fault(Reason.FAILED, failure) if failure else Fault(Reason.OUT_OF_TIME, OUT_OF_TIME)
            self._leave(jobs, machine or next(iter(self._pool.machines), ""), fault)

    def _plan(
        self, builds: Sequence[Build], machine: str, places: Sequence[int]
    ) -> Iterator[tuple[list[Job], str, str, int]]:
        """Give the jobs of each piece, with its machine, its card if it has one, and its stage."""
        jobs, cards = [self._jobs[place] for place in places], self._pool.cards[machine]
        card_of = dict(zip(map(id, jobs), homes(builds, machine, jobs, cards), strict=True))
        for stage, its_jobs in enumerate(self._stages(builds[0], machine, jobs)):
            by_card = collections.defaultdict(list)
            for job in its_jobs:
                by_card[card_of[id(job)]].append(job)
            idle = max(1, self._pool.widths[machine] - len(by_card.keys() - {""}))  # for the jobs that have no card yet
            for card, on_card in by_card.items():
                for piece in pieces(on_card, 1 if card else idle, self._pool.has_cheap_tasks):
                    yield piece, machine, card, stage

    def _stages(self, newest: Build, machine: str, jobs: list[Job]) -> list[list[Job]]:
        """Under --max-time, divide the jobs by when they were last measured. A cluster's jobs name its machine."""
        if not self._options.deadline.is_set:
            return [jobs]
        name = machine or next(iter(self._pool.machines), self._machine["machine"])
        return list(by_last_result(jobs, newest.environment, newest.revision, name).values())

    def _gather(self, machine: str, places: Sequence[int], reports: Sequence[Report]) -> None:
        for gathered, report in zip(self._gathered, reports, strict=True):
            each = gathered.setdefault(machine, _Gathered())
            each.path = report.path
            each.measurements.update(zip(places, report.measurements, strict=True))
            each.found.measurements.update(report.found.measurements)
            each.found.timed |= report.found.timed

    def _leave(self, jobs: Sequence[Job], machine: str, fault: Fault) -> None:
        """To be shown, and not stored: it says nothing of the commit."""
        for gathered in self._gathered:
            each = gathered.setdefault(machine, _Gathered())
            for job in (job for job in jobs if each.lacks(self._places[id(job)])):
                each.measurements[self._places[id(job)]] = without_numbers(job, fault)
