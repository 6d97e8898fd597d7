"""Finding each slow commit of a range. Where one explains only a part of the slowdown, the commits before it and after
it are searched in turn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..core import console
from ..core.benchmark import Job
from ..executors.executor import Executor
from ..subject.git import Revision
from ..subject.project import Project
from .bisect import Bisection, narrowed, with_further_heads
from .bisect_search import Tried, key_of, search
from .results import Comparison
from .setup import Launchers
from .stopping import Rules
from .verdict import REGRESSED


@dataclass(frozen=True)
class Search:
    """What one bisection has found."""

    good: Revision
    at_the_end: Sequence[Comparison]  # the range's end against `good`
    slow_from: float
    tried: Mapping[str, Tried]  # by commit, oldest first
    candidates: Sequence[str]  # there are several where commits were skipped, and none where nothing has regressed
    cases: Sequence[Comparison]  # of the only candidate against `good`, each explained
    before: str  # the last commit before the candidates

    @property
    def commit(self) -> str | None:
        return self.candidates[0] if len(self.candidates) == 1 else None

    def cost_at(self, commit: str, row: Comparison) -> float | None:
        """Give the ratio of a row's series at a commit, if it was gated there."""
        if commit == self.good.commit:
            return 1
        return next((each.cost_ratio for each in self.tried[commit].cases if key_of(each) == key_of(row)), None)

    def own_cost(self, row: Comparison) -> float | None:
        """Give the ratio of the candidates over the commit before them."""
        after, before = self.cost_at(self.candidates[-1], row), self.cost_at(self.before, row)
        return after / before if after and before else None


def search_all(
    project: Project,
    executor: Executor,
    pairs: Sequence[Launchers],
    ends: tuple[Revision, Revision],
    jobs: Sequence[Sequence[Job]],
    rules: Rules,
) -> list[Search]:
    """Give the search of the whole range, and then those of its parts that have regressed too."""
    launchers = [with_further_heads(executor, pair) for pair in pairs]
    ranges, found, journals = [(*ends, jobs)], list[Search](), []
    while ranges:
        good, bad, its_jobs = ranges.pop(0)
        if found:
            console.say(f"Looking for a further slowdown between {good.short_name} and {bad.short_name}")
        bisection = Bisection(project, executor, launchers, good, bad, its_jobs, rules)
        result = _search(bisection, good, project.versioned().commits(f"{good.commit}..{bad.commit}")[::-1])
        journals.append(bisection.journal)
        if result.candidates or not found:
            found.append(result)
        for first, last, rows in _unexplained(result, bad.commit, rules.threshold):
            ranges.append((project.revision(first), project.revision(last), narrowed(its_jobs, rows)))
    for journal in journals:
        journal.path.unlink(missing_ok=True)
    return found


def _search(bisection: Bisection, good: Revision, commits: Sequence[str]) -> Search:
    candidates = search(commits, bisection.judge, bisection.at_once) if bisection.regressed else []
    before = [good.commit, *commits][commits.index(candidates[0]) if candidates else 0]
    cases = bisection.explain(candidates[0], before) if len(candidates) == 1 else []
    tried = {commit: bisection.journal.entries[commit] for commit in commits if commit in bisection.journal.entries}
    return Search(good, bisection.at_the_end, bisection.slow_from, tried, candidates, cases, before)


def _unexplained(result: Search, bad: str, threshold: float) -> Iterator[tuple[str, str, list[Comparison]]]:
    """List the parts of the range on each side of the candidates, with the regressions that may have arisen there."""

    def may_have_risen(row: Comparison, first: str, last: str) -> bool:
        before, after = result.cost_at(first, row), result.cost_at(last, row)
        return not (before and after) or after / before > 1 + threshold

    regressed = [row for row in result.at_the_end if row.verdict == REGRESSED]
    for first, last in [(result.good.commit, result.before), (result.candidates[-1], bad)] if result.candidates else ():
        if first != last and (rows := [row for row in regressed if may_have_risen(row, first, last)]):
            yield first, last, rows
