"""Measuring commits and storing each case as it ends. `mxbench run` and `asv run` both come here.

The commits take turns, so that the machine's drift falls on all alike. A long range goes in groups, each of which
begins with the last commit of the one before. That commit's samples then span both, so a drift between the groups
shows as its spread, and not as a change.
"""

import contextlib
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core import console
from ..core.benchmark import Benchmark, Job
from ..executors.hardware import Hardware
from ..executors.slurm import Slurm
from ..sampling.launcher import Launcher
from ..selection.jobs import Selection, choose_jobs, find_suites
from ..subject.building import BuildFailed
from ..subject.environments import Environment
from ..subject.git import Revision
from ..subject.project import Project
from .measuring import Measuring
from .order import NEVER, Date, by_last_result
from .pooled import PooledGroups
from .record import Options, Outcome, Record
from .storage import Storage

COMMITS_IN_A_GROUP = 32
BUILDS_IN_A_GROUP = 4  # where each commit needs an environment


class Run:
    """The chosen benchmarks, in each environment. It is a context, which holds the hardware."""

    def __init__(
        self, project: Project, hardware: Hardware, environments: Sequence[Environment], options: Options
    ) -> None:
        self._project, self._hardware = project, hardware
        self._options = replace(options, on_any_node=isinstance(hardware.pool, Slurm))
        # For each environment, one for each commit that it holds at once.
        self._launchers = [[hardware.launcher(each, timeout=options.timeout)] for each in environments]
        self._open = contextlib.ExitStack()
        self._storage = Storage(project)
        self.suites: list[Benchmark] = []
        self.jobs: list[Job] = []

    def __enter__(self) -> "Run":
        with contextlib.ExitStack() as stack:
            stack.enter_context(self._hardware.held())
            for launchers in self._launchers:
                stack.enter_context(launchers[0])
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def choose(self, revisions: Sequence[Revision | None], selection: Selection) -> None:
        if self._stores(revisions):
            self._storage.check_writable(self._hardware.machines or [self._hardware.machine])
            self._storage.back_up()
        launcher = self._launchers[0][0]
        self.suites = find_suites(selection, (launcher, revisions if launcher.environment.has_commits else [None]))
        self.jobs = choose_jobs(launcher, self.suites, selection, strict=False)

    def narrow(self, name: str) -> None:
        """To the one benchmark of that name."""
        jobs = (Job(job.case, [s for s in job.series if job.case.benchmark(s) == name]) for job in self.jobs)
        self.jobs = [job for job in jobs if job.series]

    def list_benchmarks(self) -> None:
        self._storage.list_benchmarks(self.suites)

    def measure_each(self, revisions: Sequence[Revision | None]) -> Iterator[Outcome]:
        size, pool = self._group_size(), self._hardware.pool
        groups = overlapping(len(revisions), size)
        commits = sum(map(len, groups)) * len(self._launchers)
        measuring = Measuring(self._project.cache, self._hardware.device, self.jobs, self._options, commits)
        pooled = pool and PooledGroups(pool, self._hardware.machine, self.jobs, self._options, self._storage, commits)
        carried: list[list[Record]] = [[] for _ in self._launchers]
        for group in groups:
            if len(groups) > 1:
                console.say(f"Commits {group.start + 1} to {group.stop} of {len(revisions)}")
            self._prepare_storage([revisions[i] for i in group])
            finished = len(group) - (size > 1 and group.stop < len(revisions))
            stages = [self._stages(launchers[0], revisions[group[0]]) for launchers in self._launchers]
            for place in sorted(range(len(stages)), key=lambda i: min(stages[i], default=NEVER)):
                launchers, records = self._launchers[place], carried[place]
                commits_here = [(self._launcher(launchers, i % size), revisions[i]) for i in group]
                if pooled:
                    yield from pooled.measure(commits_here, finished)
                    continue
                for launcher, revision in commits_here[len(records) :]:
                    records.append(Record(launcher, revision, self._hardware.machine, self._options, self._storage))
                measuring.measure(records, self._build_all(records), list(stages[place].values()))
                yield from (record.outcome(self.jobs) for record in records[:finished])
                del records[:finished]

    def _stages(self, launcher: Launcher, newest: Revision | None) -> dict[Date, list[Job]]:
        """Under --max-time, group an environment's jobs by when they were last measured."""
        if not self._options.deadline.is_set:
            return {}
        return by_last_result(self.jobs, launcher.environment, newest, self._hardware.machine["machine"])

    def _group_size(self) -> int:
        pool, installs = self._hardware.pool, self._launchers[0][0].environment.installs
        if pool:
            return pool.builds_at_once if installs else COMMITS_IN_A_GROUP
        if self._options.plan.rounds == 1:  # one round has no turns
            return 1
        return BUILDS_IN_A_GROUP if installs else COMMITS_IN_A_GROUP

    def _stores(self, revisions: Sequence[Revision | None]) -> bool:
        return self._options.stores and any(revision or self._options.claimed for revision in revisions)

    def _prepare_storage(self, revisions: Sequence[Revision | None]) -> None:
        self._storage.forget_files()
        if self._stores(revisions):
            self._storage.check_writable(self._hardware.machines)  # a cluster may have named its own by now
            pool = self._hardware.pool
            for machine in pool.widths if pool else [self._hardware.machine["machine"]]:
                self._storage.point_to_earlier_names(machine)
            self._storage.list_with_the_first_result(self.suites)

    def _launcher(self, launchers: list[Launcher], place: int) -> Launcher:
        first = launchers[0]
        while first.environment.installs and len(launchers) <= place:
            environment = first.environment.further(len(launchers))
            launchers.append(self._open.enter_context(self._hardware.launcher(environment, timeout=first.timeout)))
        return launchers[place if first.environment.installs else 0]

    def _build_all(self, records: Sequence[Record]) -> float:
        """Returns the seconds for each."""
        started = time.monotonic()
        for record in records:
            launcher = record.launcher
            is_complete = launcher.environment.installs and not any(record.lacking(job).series for job in self.jobs)
            if record.code or is_complete or self._options.deadline.has_passed:
                continue
            try:
                code = launcher.use(record.installed)
            except BuildFailed as failure:
                console.complain(str(failure))
                record.add_failed_build(self.jobs)
            else:
                launcher.prepare(self.jobs)
                record.code = code
        return (time.monotonic() - started) / len(records)


def overlapping(count: int, size: int) -> list[range]:
    """Groups of at most `size` places. Each begins with the last of the one before, unless they are single."""
    if size == 1:
        return [range(i, i + 1) for i in range(count)]
    return [range(start, min(start + size, count)) for start in range(0, max(1, count - 1), size - 1)]


def warn_of_uncommitted(project: Project) -> None:
    if changed := project.uncommitted():
        console.warn(
            f"Uncommitted changes are left out ({', '.join(changed[:5])}). Commit them, or try them "
            "with `mxbench run --working-tree` or `mxbench gate HEAD`."
        )
