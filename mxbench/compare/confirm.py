"""Gating the suspected changes in a machine's stored history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..core import console, errors
from ..core.benchmark import Job, one_of_each_kind
from ..core.measurement import settings_of
from ..executors.executor import Executor
from ..history.history import History
from ..history.settings import Settings
from ..sampling.launcher import Launcher
from ..sampling.target import Sides, Target
from ..selection.jobs import Selection, find_benchmarks_and_cases
from ..selection.patterns import asks_for, select
from ..store.verdicts import UNCHANGED
from ..subject.building import BuildFailed
from ..subject.git import Repository, Revision
from ..subject.project import Project
from .results import Findings
from .setup import Launchers
from .sharing_out import compare_each, with_sides
from .stopping import Rules
from .storing import check_storable, store_verdicts
from .suspects import Suspect, find_suspects
from .team_rules import with_team_rules


class NotJudged(Exception):
    """The message says why."""


class NoResults(errors.UserError):
    """The machine has none."""


def stored_suspects(
    project: Project, machine: Mapping[str, str], environments: Sequence[str], within: Sequence[str] | None
) -> list[Suspect]:
    name, repository = machine["machine"], project.versioned()
    check_storable(project, machine)
    settings = Settings.of(project)
    # Besides the configured branches, the user may mean the one that is checked out, or the range that was given.
    tips = _tips(repository, within) if within is not None else ["HEAD"]
    history = History(project.results, replace(settings, branches=[*dict.fromkeys([*settings.branches, *tips])]))
    for problem in (*history.problems, *history.notices):
        console.warn(problem)
    setups = history.stored.setups
    ours = [setup for setup in history.setups if setup.machine["machine"] == name and setup.environment in environments]
    if not ours:
        others = ", ".join(f"{setup.machine['machine']} in {setup.environment}" for setup in setups)
        remedy = f"There are some for {others}: see --machine, --device and --python." if others else ""
        raise NoResults(
            f"There are no results for {name} in {' or '.join(environments)}. "
            + (remedy or "Measure a range with `mxbench run A..B`.")
        )
    apart = {commit for setup in ours if setup.branch.is_apart for commit in setup.commits}
    if apart and within is None:
        console.say(
            f"Measured commits that are on no branch, and so are left out: {len(apart)}. A RANGE can name them."
        )
    found = [suspect for suspect in find_suspects(history, ours) if within is None or suspect.commit in within]
    lost = [suspect for suspect in found if not repository.parent(suspect.commit)]
    for suspect in lost:
        console.warn(f"{suspect.commit[:8]} is left out: this clone lacks it, or the commit before it.")
    return [suspect for suspect in found if suspect not in lost]


def _tips(repository: Repository, commits: Sequence[str]) -> list[str]:
    """Choose as few of these commits as it takes to reach all along first parents. They are given newest first."""
    tips, reached = [], set[str]()
    for commit in commits:
        if commit not in reached:
            tips.append(commit)
            reached.update(repository.first_parents(commit))
    return tips


def suspected_jobs(
    executor: Executor,
    launcher: Launcher,
    revisions: Sequence[Revision | None],
    selection: Selection,
    suspects: Sequence[Suspect],
) -> list[Job]:
    """Choose the jobs. With no pattern, a benchmark that runs only by name is included if it has a suspected change."""
    if selection.patterns:
        return select(
            find_benchmarks_and_cases(executor, selection, (launcher, revisions)),
            selection.size,
            selection.patterns,
            strict=True,
            excluded=selection.excluded,
        )
    names = {name.partition(".")[0] for suspect in suspects for name, _, _ in suspect.series}
    benchmarks = find_benchmarks_and_cases(executor, replace(selection, patterns=list(names)), (launcher, revisions))
    on_request = [
        benchmark.name
        for benchmark in benchmarks
        if benchmark.name in names and benchmark.small and not asks_for("", benchmark)
    ]
    return select(benchmarks, selection.size, ["", *on_request], strict=True, excluded=selection.excluded)


def gate_and_store(
    project: Project,
    executor: Executor,
    launchers: Launchers,
    suspect: Suspect,
    jobs: Sequence[Job],
    rules: Rules,
) -> Findings:
    head = project.revision(suspect.commit)
    wanted = project.revision(suspect.since if suspect.is_creep else f"{suspect.commit}^1")
    try:
        code = launchers[1].use(head)
        try:
            base, base_code = wanted, launchers[0].use(wanted)
        except BuildFailed:
            base = project.revision(suspect.since)
            base_code = launchers[0].use(base)
    except BuildFailed as failure:
        console.warn(str(failure))
        raise NotJudged("it, or the commit before it, does not build") from failure
    sides = Target(launchers[0], base_code, "base"), Target(launchers[1], code, "head")
    for now in with_sides(executor, sides, jobs, partial(_settings, jobs)):
        if suspect.settings not in (now, ""):
            raise NotJudged(f"it was measured with {suspect.settings}, and this run has {now}. Set the same variables")
    (findings,) = compare_each(executor, [sides], jobs, with_team_rules(project, rules, base, head))
    if not findings.cases:
        raise NotJudged(findings.skipped[0].note)
    store_verdicts(project, executor.machine, base, head, findings.cases)
    if base != wanted:
        findings.warnings.append(f"{head.commit[:8]} is held against {base.commit[:8]}: its parent does not build.")
    if suspect.since != base.commit and any(row.verdict == UNCHANGED for row in findings.cases):
        span = f"{suspect.since[:8]} {base.commit[:8]}"
        findings.warnings.append(f"Commits before {head.commit[:8]} were not measured. Try `mxbench bisect {span}`.")
    return findings.marked(commit=head.commit)


def _settings(jobs: Sequence[Job], sides: Sides) -> list[str]:
    head = sides[1].launcher
    benchmarks = [job.case.benchmark for job in one_of_each_kind(jobs) if not head.skips(job.case)]
    return [settings_of(head.for_benchmark(benchmark).facts(benchmark.framework)) for benchmark in benchmarks]
