"""Gating the commits that a bisection tries, and explaining the one that it finds."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from ..core import console
from ..core.benchmark import Job
from ..core.measurement import FAILED
from ..executors.executor import Executor
from ..sampling.launcher import Launcher
from ..sampling.settings import describe_settings
from ..subject.building import BuildFailed
from ..subject.git import Revision
from ..subject.project import Project
from .bisect_search import (
    NOT_SLOW,
    SKIPPED,
    SLOW,
    Journal,
    Tried,
    classify,
    is_slow,
    key_of,
    restated,
    worst_regressions,
)
from .explaining import explain
from .jobs import count_steps
from .results import Comparison
from .setup import Launchers, build_sides
from .sharing_out import compare_each, with_sides
from .stopping import Rules
from .verdict import REGRESSED

MOST_AT_ONCE = 15  # commits


def with_further_heads(executor: Executor, launchers: Launchers) -> tuple[Launcher, list[Launcher]]:
    """Give the base's launcher, and one for each of the commits that the executor can try at once."""
    base, head = launchers
    if not head.environment.installs:
        return base, [head] * min(*executor.widths.values(), MOST_AT_ONCE)
    at_once = min(*executor.widths.values(), executor.builds_at_once - 1)
    further = (head.environment.further(number) for number in range(2, at_once + 1))
    return base, [head, *(executor.launcher(environment, timeout=head.timeout) for environment in further)]


def narrowed(jobs: Sequence[Sequence[Job]], rows: Sequence[Comparison]) -> list[list[Job]]:
    """Keep the series of each environment's jobs that these rows are of."""

    def narrow(job: Job) -> Job:
        case = job.case
        names = {row.benchmark for row in rows if (row.suite, row.case) == (case.benchmark.name, case.label)}
        return job.narrowed([s for s in (*job.series, *case.benchmark.unasked_series) if case.metric(s).name in names])

    return [[job for job in map(narrow, its_jobs) if job.series] for its_jobs in jobs]


class Bisection:
    """The search of one range, which first gates its end against the good commit. For each environment, `launchers`
    has what `with_further_heads` gives, and `jobs` has a list."""

    def __init__(
        self,
        project: Project,
        executor: Executor,
        launchers: Sequence[tuple[Launcher, Sequence[Launcher]]],
        good: Revision,
        bad: Revision,
        jobs: Sequence[Sequence[Job]],
        rules: Rules,
    ) -> None:
        self._project, self._executor, self._good, self._rules = project, executor, good, rules
        self._launchers, self.at_once = launchers, len(launchers[0][1])
        conditions = [(base.environment.name, describe_settings(base.environ, base.device)) for base, _ in launchers]
        cases = [(str(job.case), job.case.benchmark.version, job.series) for its_jobs in jobs for job in its_jobs]
        search_id = repr((good.commit, bad.commit, rules, executor.device, list(executor.widths), conditions, cases))
        self.journal = Journal.open(project.cache / "bisect" / f"{hashlib.sha256(os.fsencode(search_id)).hexdigest()}")
        if self.journal.entries:
            console.say(f"Going on with an interrupted search; commits judged so far: {len(self.journal.entries)}.")
        if bad.commit not in self.journal.entries:
            (rows,) = self._gate([bad], jobs, rules.threshold)
            if isinstance(rows, BuildFailed):
                raise rows
            self.journal.add(bad.commit, Tried(SLOW if any(r.verdict == REGRESSED for r in rows) else NOT_SLOW, rows))
        self.at_the_end = self.journal.entries[bad.commit].cases
        self.regressed, self.slow_from = worst_regressions(self.at_the_end, rules.threshold)
        self._jobs = narrowed(jobs, self.regressed)

    def judge(self, commits: Sequence[str]) -> list[str]:
        new = [self._project.revision(commit) for commit in commits if commit not in self.journal.entries]
        for revision, rows in zip(new, self._gate(new, self._jobs, self.slow_from), strict=True):
            if isinstance(rows, BuildFailed):
                console.warn(str(rows))
                tried = Tried(SKIPPED, note="it does not build")
            else:
                note = next((row.note for row in rows if row.verdict == FAILED), None)
                cases = [restated(row, self._rules.threshold) for row in rows]
                tried = Tried(classify(cases, self.regressed, self.slow_from), cases, note)
            self.journal.add(revision.commit, tried)
            console.say(f"{tried.state}: {revision}")
        return [self.journal.entries[commit].state for commit in commits]

    def explain(self, commit: str, before: str) -> list[Comparison]:
        """Give a commit's regressed cases, each profiled against the commit before it."""
        console.say(f"Profiling {commit[:8]} against {before[:8]}")
        wanted, cases = set(map(key_of, self.regressed)), self.journal.entries[commit].cases
        rows = [row for row in cases if is_slow(row, self.slow_from) and key_of(row) in wanted]
        steps = {
            (job.case.metric(series).name, job.case.label): (job.case, series)
            for its_jobs in self._jobs
            for job in its_jobs
            for series in (*job.series, *job.case.benchmark.unasked_series)
        }
        explained = []
        for (base, (head, *_)), its_jobs in zip(self._launchers, self._jobs, strict=True):
            sides = build_sides((base, head), self._project.revision(before), self._project.revision(commit))
            for row in (row for row in rows if row.environment == head.environment.name):
                case, series = steps[row.benchmark, row.case]
                work = partial(explain, case=case, series=series, by_stalls=row.of_total)
                explained.append(row.explained(with_sides(self._executor, sides, its_jobs, work, row.machine)))
        return explained

    def _gate(
        self, revisions: Sequence[Revision], jobs: Sequence[Sequence[Job]], threshold: float
    ) -> list[list[Comparison] | BuildFailed]:
        """Give the rows of each commit against the good one."""
        steps = sum(count_steps(its_jobs, self._executor.device) for its_jobs in jobs)
        rules = replace(self._rules, threshold=threshold, steps_in_all=steps)
        for revision in revisions:
            console.say(f"Trying {revision}")
        found, failures = {revision: list[Comparison]() for revision in revisions}, dict[Revision, BuildFailed]()
        for (base, heads), its_jobs in zip(self._launchers, jobs, strict=True):
            contests = {}
            for head, revision in zip(heads, revisions, strict=False):
                try:
                    contests[revision] = build_sides((base, head), self._good, revision)
                except BuildFailed as failure:
                    failures[revision] = failure
            each = compare_each(self._executor, [*contests.values()], its_jobs, rules)
            for revision, findings in zip(contests, each, strict=True):
                found[revision] += findings.cases
        return [failures.get(revision) or found[revision] for revision in revisions]
