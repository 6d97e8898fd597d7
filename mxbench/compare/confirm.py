"""Gating the suspected changes in a machine's stored history."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from ..core import console, errors
from ..core.benchmark import Job, one_of_each_kind
from ..core.measurement import settings_of
from ..sampling.launcher import Launcher
from ..selection.jobs import Selection, find_suites
from ..selection.patterns import asks_for, select
from ..store.history import load_history
from ..store.verdicts import UNCHANGED
from ..subject.building import BuildFailed
from ..subject.git import Revision
from ..subject.project import Project
from .findings import Findings
from .pooled import compare_each, with_sides
from .schedule import Rules
from .sides import Side, Sides
from .storing import check_storable, store_verdicts
from .suspects import Suspect, find_suspects


class NotJudged(Exception):
    """The message says why."""


class NoResults(errors.UserError):
    """The machine has none."""


def stored_suspects(
    project: Project, machine: Mapping[str, str], environments: Sequence[str], within: Sequence[str] | None
) -> list[Suspect]:
    name, repository = machine["machine"], project.versioned()
    check_storable(project, machine)
    setups, problems = load_history(project.results)
    for problem in problems:
        console.warn(problem)
    ours = [setup for setup in setups if setup.machine["machine"] == name and setup.environment in environments]
    if not ours:
        others = ", ".join(f"{setup.machine['machine']} in {setup.environment}" for setup in setups)
        remedy = f"There are some for {others}: see --machine, --device and --python." if others else ""
        raise NoResults(
            f"There are no results for {name} in {' or '.join(environments)}. "
            + (remedy or "Measure a range with `mxbench run A..B`.")
        )
    found = [suspect for suspect in find_suspects(ours) if within is None or suspect.commit in within]
    lost = [suspect for suspect in found if not repository.parent(suspect.commit)]
    for suspect in lost:
        console.warn(f"{suspect.commit[:8]} is left out: this clone lacks it, or the commit before it.")
    return [suspect for suspect in found if suspect not in lost]


def suspected_jobs(
    launcher: Launcher, revisions: Sequence[Revision | None], selection: Selection, suspects: Sequence[Suspect]
) -> list[Job]:
    """With no pattern, a suite that runs only on request is included where it has a suspected change."""
    if selection.patterns:
        return select(find_suites(selection, (launcher, revisions)), selection.size, selection.patterns, strict=True)
    names = {benchmark.partition(".")[0] for suspect in suspects for benchmark, _, _ in suspect.series}
    suites = find_suites(replace(selection, patterns=list(names)), (launcher, revisions))
    on_request = [suite.name for suite in suites if suite.name in names and suite.small and not asks_for("", suite)]
    return select(suites, selection.size, ["", *on_request], strict=True)


def gate_and_store(
    project: Project,
    machine: Mapping[str, str],
    launchers: tuple[Launcher, Launcher],
    suspect: Suspect,
    jobs: Sequence[Job],
    rules: Rules,
) -> Findings:
    head, parent = project.revision(suspect.commit), project.revision(f"{suspect.commit}^1")
    try:
        code = launchers[1].use(head)
        try:
            base, base_code = parent, launchers[0].use(parent)
        except BuildFailed:
            base = project.revision(suspect.since)
            base_code = launchers[0].use(base)
    except BuildFailed as failure:
        console.warn(str(failure))
        raise NotJudged("it, or the commit before it, does not build") from failure
    sides = Side("base", launchers[0], base_code), Side("head", launchers[1], code)
    for now in with_sides(sides, jobs, partial(_settings, jobs)):
        if suspect.settings not in (now, ""):
            raise NotJudged(f"it was measured with {suspect.settings}, and this run has {now}. Set the same variables")
    (findings,) = compare_each([sides], jobs, rules)
    if not findings.cases:
        raise NotJudged(findings.skipped[0]["note"])
    store_verdicts(project, machine, base, head, findings.cases, round(100 * rules.threshold, 9))
    for row in (*findings.cases, *findings.cold_starts, *findings.skipped):
        row["commit"] = head.commit
    if base != parent:
        findings.warnings.append(f"{head.commit[:8]} is held against {base.commit[:8]}: its parent does not build.")
    if suspect.since != base.commit and any(row["verdict"] == UNCHANGED for row in findings.cases):
        span = f"{suspect.since[:8]} {base.commit[:8]}"
        findings.warnings.append(f"Commits before {head.commit[:8]} were not measured. Try `mxbench bisect {span}`.")
    return findings


def _settings(jobs: Sequence[Job], sides: Sides) -> list[str]:
    head = sides[1].launcher
    suites = [job.case.suite for job in one_of_each_kind(jobs) if not head.skips(job.case)]
    return [settings_of(head.for_suite(suite).facts(suite.framework)) for suite in suites]
