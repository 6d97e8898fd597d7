"""Gating the commits that a bisection tries, and explaining the one that it finds."""

import contextlib
import hashlib
import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..core import console
from ..core.benchmark import Job
from ..core.measurement import FAILED
from ..executors.hardware import Hardware
from ..sampling.launcher import Launcher
from ..sampling.settings import describe_settings
from ..subject.building import BuildFailed
from ..subject.git import Revision
from ..subject.project import Project
from .bisect_search import SKIPPED, SLOW, Journal, Row, classify, is_slow, key_of, restated, worst_regressions
from .explaining import explain
from .findings import Findings
from .jobs import count_steps
from .pooled import compare_each, with_sides
from .rule import REGRESSED
from .schedule import Rules
from .sides import Side, Sides

MOST_AT_ONCE = 15  # commits


def further_heads(
    hardware: Hardware, launchers: Sequence[tuple[Launcher, Launcher]], stack: contextlib.ExitStack
) -> list[list[Launcher]]:
    """For each environment, one for each commit that is tried at once: as many as there are equal cards."""
    pool, installs = hardware.pool, launchers[0][1].environment.installs
    count = min(*pool.widths.values(), pool.builds_at_once - 1 if installs else MOST_AT_ONCE) if pool else 1

    def further(head: Launcher, number: int) -> Launcher:
        if not installs or not number:
            return head
        return stack.enter_context(hardware.launcher(head.environment.further(1 + number), timeout=head.timeout))

    return [[further(head, number) for number in range(count)] for _, head in launchers]


class Bisection:
    """Begins by holding the range's end against the good commit. `jobs` has a list for each pair of launchers."""

    def __init__(
        self,
        project: Project,
        launchers: Sequence[tuple[Launcher, Sequence[Launcher]]],
        good: Revision,
        jobs: Sequence[Sequence[Job]],
        rules: Rules,
        bad: Revision,
    ) -> None:
        self._project, self._launchers, self._good, self._rules = project, launchers, good, rules
        conditions = [(base.environment.name, describe_settings(base.environ, base.device)) for base, _ in launchers]
        cases = [(str(job.case), job.case.suite.version, job.series) for its_jobs in jobs for job in its_jobs]
        search_id = repr((good.commit, bad.commit, rules, launchers[0][0].device, conditions, cases))
        self.journal = Journal.open(project.cache / "bisect" / f"{hashlib.sha256(os.fsencode(search_id)).hexdigest()}")
        if self.journal.entries:
            console.say(f"Going on with an interrupted search; commits judged so far: {len(self.journal.entries)}.")
        if bad.commit not in self.journal.entries:
            (rows,) = self._gate([bad], jobs, rules.threshold)
            if isinstance(rows, BuildFailed):
                raise rows
            slow = any(row["verdict"] == REGRESSED for row in rows)
            self.journal.add(bad.commit, {"state": SLOW if slow else "not slow", "cases": rows, "note": None})
        self.regressed, self.slow_from = worst_regressions(self.journal.entries[bad.commit]["cases"], rules.threshold)
        self._jobs = [[narrowed for job in its_jobs if (narrowed := self._narrowed(job)).series] for its_jobs in jobs]

    def _narrowed(self, job: Job) -> Job:
        """An ordinary benchmark's GPU memory comes with its one series."""
        case = job.case
        names = {
            row["benchmark"] for row in self.regressed if (row["suite"], row["case"]) == (case.suite.name, case.label)
        }
        chosen = [series for series in job.series if case.benchmark(series) in names]
        return Job(case, chosen or (job.series if names else []))

    def judge(self, commits: Sequence[str]) -> list[str]:
        new = [self._project.revision(commit) for commit in commits if commit not in self.journal.entries]
        for revision, rows in zip(new, self._gate(new, self._jobs, self.slow_from), strict=True):
            if isinstance(rows, BuildFailed):
                console.warn(str(rows))
                entry: Row = {"state": SKIPPED, "cases": [], "note": "it does not build"}
            else:
                note = next((row["note"] for row in rows if row["verdict"] == FAILED), None)
                cases = [restated(row, self._rules.threshold) for row in rows]
                entry = {"state": classify(cases, self.regressed, self.slow_from), "cases": cases, "note": note}
            self.journal.add(revision.commit, entry)
            console.say(f"{entry['state']}: {revision}")
        return [self.journal.entries[commit]["state"] for commit in commits]

    def explain(self, commit: str, before: str) -> list[Row]:
        """Its regressed cases, each profiled against the commit before it."""
        console.say(f"Profiling {commit[:8]} against {before[:8]}")
        wanted, old, new = (
            set(map(key_of, self.regressed)),
            self._project.revision(before),
            self._project.revision(commit),
        )
        rows = [
            row
            for row in self.journal.entries[commit]["cases"]
            if is_slow(row, self.slow_from) and key_of(row) in wanted
        ]
        steps = {
            (job.case.benchmark(series), job.case.label): (job.case, series)
            for its_jobs in self._jobs
            for job in its_jobs
            for series in (*job.series, "gpu_memory")
        }
        explained: list[Row] = []
        for (base, (head, *_)), its_jobs in zip(self._launchers, self._jobs, strict=True):
            sides = _sides(base, head, old, new)
            for row in (row for row in rows if row["environment"] == head.environment.name):
                case, series = steps[row["benchmark"], row["case"]]
                work = partial(explain, case=case, series=series, by_stalls=row["of_total"])
                explained.append({**row, **vars(with_sides(sides, its_jobs, work, row.get("machine", "")))})
        return explained

    def _gate(
        self, revisions: Sequence[Revision], jobs: Sequence[Sequence[Job]], threshold: float
    ) -> list[list[dict[str, Any]] | BuildFailed]:
        """Give the rows of each commit against the good one."""
        rules = replace(self._rules, threshold=threshold, steps_in_all=sum(map(count_steps, jobs)))
        for revision in revisions:
            console.say(f"Trying {revision}")
        found, failures = {revision: Findings() for revision in revisions}, dict[Revision, BuildFailed]()
        for (base, heads), its_jobs in zip(self._launchers, jobs, strict=True):
            contests = {}
            for head, revision in zip(heads, revisions, strict=False):
                try:
                    contests[revision] = _sides(base, head, self._good, revision)
                except BuildFailed as failure:
                    failures[revision] = failure
            for revision, findings in zip(contests, compare_each([*contests.values()], its_jobs, rules), strict=True):
                found[revision].extend(findings)
        return [failures.get(revision) or found[revision].cases for revision in revisions]


def _sides(base: Launcher, head: Launcher, old: Revision, new: Revision) -> Sides:
    return Side("base", base, base.use(old)), Side("head", head, head.use(new))
