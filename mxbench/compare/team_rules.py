"""The rules that a repository sets for its gates: thresholds by benchmark, and accepted slowdowns."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ..core import console
from ..core.benchmark import Benchmark
from ..core.units import percent
from ..history.accepted import Acceptances, by_series
from ..history.settings import Settings, names_of
from ..subject.config import thresholds_in
from ..subject.git import Revision
from ..subject.project import ACCEPTED, Project
from .stopping import Rules


def with_team_rules(project: Project, rules: Rules, base: Revision | None, head: Revision | None) -> Rules:
    """Add the rules that hold between two revisions. None is the working tree."""
    settings = Settings.of(project)
    assert settings.acceptances
    found = settings.acceptances.between(base.commit, head.commit if head else None) if base else {}
    branches = settings.branches_with([each.commit for each in (head, base) if each])
    return replace(rules, thresholds=settings.thresholds, branches=branches, accepted=by_series(found.values()))


def warn_of_idle_thresholds(project: Project, suite: Sequence[Benchmark]) -> None:
    """Name the patterns that match nothing in the suite, at any size. The cases of a benchmark that finds its own may
    not be known."""
    settings = Settings.of(project)
    names = [
        name
        for benchmark in (suite if settings.thresholds else ())
        for case in benchmark.cases("full")
        for series in (*benchmark.series, *benchmark.unasked_series)
        for name in reversed(names_of(case.metric(series).name, case.params, case.reprs, settings.branches))
    ]
    for pattern in settings.thresholds if names else ():
        begins_with_a_name = re.match(r"\^?\w", pattern)
        may_match_later = any(each.finds_cases and (each.name in pattern or not begins_with_a_name) for each in suite)
        if not may_match_later and not any(re.match(pattern, name) for name in names):
            console.warn(
                f'"regressions_thresholds" has {pattern}, which matches no series. It must match from the start of a '
                f"name such as {names[0]}."
            )


def changes_of_rules(project: Project, base: Revision | None, head: Revision | None) -> list[str]:
    """Say how the rules differ from the base's, so that no head can loosen them unseen."""
    if not (base and project.repository):
        return []
    commits = base.commit, head.commit if head else None
    return list(dict.fromkeys([*_of_thresholds(project, *commits), *_of_acceptances(project, *commits)]))


def _of_thresholds(project: Project, base: str, head: str | None) -> Iterator[str]:
    repository = project.versioned()
    name = repository.name_of(project.config_file)
    in_base, in_head = (repository.read(commit, name) if name else None for commit in (base, head or "HEAD"))
    if in_base is None and in_head is None:  # git does not track the configuration
        return
    before = thresholds_in(in_base)
    for after in (Settings.of(project).thresholds, *([thresholds_in(in_head)] if head else [])):
        for pattern in sorted(key for key in {*before, *after} if before.get(key) != after.get(key)):
            old, new = (f"{100 * each[pattern]:g}%" if pattern in each else "none" for each in (before, after))
            yield f"the threshold for {pattern} goes from {old} to {new}"


def _of_acceptances(project: Project, base: str, head: str | None) -> Iterator[str]:
    acceptances = Acceptances(project, project.repository)
    holding = acceptances.between(base, head)
    for each in holding.values():
        if worst := max(each.slowdowns, key=lambda slowdown: slowdown.up_to, default=None):
            others = f" and no more in {len(each.slowdowns) - 1} other series" if each.slowdowns[1:] else ""
            yield f"up to {percent(worst.up_to)} is accepted in {worst.benchmark}({worst.case}){others}: {each.reason}"
    for name, each in acceptances.belonging_to(base, head).items():
        if name in holding:
            continue
        if not acceptances.is_begun_in(each, base):
            yield (
                f"{ACCEPTED}/{name} allows nothing here, since the head lacks its change, or has undone or rewritten "
                "it. If the slowdown remains, run `mxbench accept` again"
            )
        elif acceptances.is_under_way(each, base, head):
            yield (
                f"{ACCEPTED}/{name} does not hold, since the base has some of its change. Run `mxbench accept` again, "
                "on a branch that is up to date, and with --base if its target is not the main branch"
            )
        else:
            yield f"{ACCEPTED}/{name} allows nothing here, since the base has its change already"
    in_head = acceptances.contents_at(head)
    for name, content in acceptances.contents_at(base).items():
        if name not in in_head or in_head[name].split() != content.split():
            yield f"{ACCEPTED}/{name} is {'edited' if name in in_head else 'removed'}"
