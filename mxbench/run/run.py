"""A run: the chosen benchmarks at each commit, in each environment.

The commits take turns, so that the machine's drift falls on all alike. A long range goes in groups, each of which
begins with the last commit of the one before. That commit's samples then span both, so a drift between the groups
shows as its spread, and not as a change.
"""

from collections.abc import Iterator, Sequence

from ..core import console
from ..core.benchmark import Benchmark, Job
from ..executors.choosing import Placement
from ..sampling.launcher import Launcher
from ..selection.jobs import Selection, choose_jobs, find_benchmarks_and_cases, mention_the_full_size
from ..subject.git import Revision
from ..subject.project import Project
from .group import Commit, Group, Meanwhile
from .order import NEVER, by_last_result, opening_cases
from .record import Options, Outcome
from .storage import Storage

COMMITS_IN_A_GROUP = 32


class Run:
    """It is a context, which holds the executor."""

    def __init__(self, project: Project, placement: Placement, options: Options) -> None:
        self._executor, self._environments, self._options = placement.executor, placement.environments, options
        self._storage = Storage(project)
        self._launchers: list[list[Launcher]] = []  # for each environment, one for each commit that it holds at once
        self.benchmarks: list[Benchmark] = []
        self.jobs: list[Job] = []

    def __enter__(self) -> "Run":
        self._executor.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._executor.__exit__()

    def choose(self, revisions: Sequence[Revision | None], selection: Selection) -> None:
        executor = self._executor
        environments = (each.said_to_hold(self._options.claimed) for each in self._environments)
        self._launchers = [[executor.launcher(each, timeout=self._options.timeout)] for each in environments]
        if self._stores(revisions):
            self._storage.check_writable(executor.machines_of(executor.device))
            self._storage.back_up()
        launcher = self._launchers[0][0]
        side = launcher, revisions if launcher.environment.has_commits else [None]
        self.benchmarks = find_benchmarks_and_cases(executor, selection, side)
        jobs = choose_jobs(executor, launcher, self.benchmarks, selection, strict=False)
        self.jobs = sorted(jobs, key=lambda job: not job.case.benchmark.comes_first)
        if not selection.patterns and (first := dict.fromkeys(case.benchmark.name for case in opening_cases(jobs))):
            console.say(
                f"This run has {len(jobs)} cases, and begins with {', '.join(first)}. "
                f"To run only those, pass -b '^({'|'.join(first)})\\.'"
            )
        mention_the_full_size(self.benchmarks, selection)

    def narrow(self, name: str) -> None:
        """Keep only the series that is stored under this name."""
        jobs = (Job(job.case, [s for s in job.series if job.case.metric(s).name == name]) for job in self.jobs)
        self.jobs = [job for job in jobs if job.series]

    def list_benchmarks(self) -> None:
        self._storage.list_benchmarks(self.benchmarks)

    def measure_each(
        self, revisions: Sequence[Revision | None], meanwhile: Meanwhile | None = None
    ) -> Iterator[Outcome]:
        """Give each commit's outcomes as it ends. `meanwhile` is told what a single commit has so far."""
        size = self._group_size()
        spans = overlapping(len(revisions), size)
        commits_left = sum(map(len, spans)) * len(self._launchers)
        carried: list[list[Commit]] = [[] for _ in self._launchers]  # for each environment, into the next group
        for span in spans:
            if len(spans) > 1:
                console.say(f"Commits {span.start + 1} to {span.stop} of {len(revisions)}")
            self._prepare_storage([revisions[i] for i in span])
            finished = len(span) - (size > 1 and span.stop < len(revisions))
            for place in self._order_of_environments(revisions[span.start]):
                new = span[len(carried[place]) :]
                commits = [*carried[place], *(Commit(self._launcher(place, i % size), revisions[i]) for i in new)]
                commits_left -= len(commits)
                group = Group(self._executor, commits, self.jobs, self._options, self._storage)
                group.measure(commits_left / len(commits), meanwhile if len(revisions) == 1 else None)
                for commit in commits[:finished]:
                    yield from group.outcomes(commit)
                carried[place] = commits[finished:]

    def _order_of_environments(self, newest: Revision | None) -> list[int]:
        """List the environments' places. Under --max-time, the one that has the oldest results comes first."""
        places, machine = list(range(len(self._environments))), self._executor.machine["machine"]
        if not self._options.deadline.is_set:
            return places
        dates = [by_last_result(self.jobs, environment, newest, machine) for environment in self._environments]
        return sorted(places, key=lambda place: min(dates[place], default=NEVER))

    def _group_size(self) -> int:
        if self._options.plan.rounds == 1 and self._executor.has_cheap_tasks:  # one round has no turns
            return 1
        return self._executor.builds_at_once if self._environments[0].installs else COMMITS_IN_A_GROUP

    def _stores(self, revisions: Sequence[Revision | None]) -> bool:
        return self._options.stores and any(revision or self._options.claimed for revision in revisions)

    def _prepare_storage(self, revisions: Sequence[Revision | None]) -> None:
        self._storage.forget_files()
        if self._stores(revisions):
            self._storage.check_writable(self._executor.machines.values())  # a cluster may have named its own by now
            for machine in self._executor.widths:
                self._storage.point_to_earlier_names(machine, self._environments)
            self._storage.list_with_the_first_result(self.benchmarks)

    def _launcher(self, environment: int, place: int) -> Launcher:
        """Give the launcher for the commit at this place in a group."""
        launchers = self._launchers[environment]
        first = launchers[0]
        while first.environment.installs and len(launchers) <= place:
            further = first.environment.further(len(launchers))
            launchers.append(self._executor.launcher(further, timeout=first.timeout))
        return launchers[place if first.environment.installs else 0]


def overlapping(count: int, size: int) -> list[range]:
    """Make groups of at most `size` places. Each begins with the last of the one before, unless they are single."""
    if size == 1:
        return [range(i, i + 1) for i in range(count)]
    return [range(start, min(start + size, count)) for start in range(0, max(1, count - 1), size - 1)]


def warn_of_uncommitted(project: Project) -> None:
    if changed := project.uncommitted():
        console.warn(
            f"Uncommitted changes are left out ({', '.join(changed[:5])}). Commit them, or try them "
            "with `mxbench run --working-tree` or `mxbench gate HEAD`."
        )
