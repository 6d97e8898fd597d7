"""The series that fail now, and since when."""

import collections
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace

from ..core.measurement import FAILED
from ..store.listed import Listed
from .history import History
from .series import Series, Setup


@dataclass(frozen=True)
class Failure:
    setup: Setup
    series: Series
    first: str  # the first commit of those at which it has failed in a row
    last_good: str | None  # the last at which it had a number


def find_failures(history: History) -> list[Failure]:
    """List the failures of all setups. One on no branch counts until its machine has measured a newer commit."""
    newest: dict[str, int] = collections.defaultdict(int)
    for setup in history.setups:
        dates = (history.commits[commit].committed for commit in setup.commits)
        newest[setup.machine["machine"]] = max([newest[setup.machine["machine"]], *dates])
    by_case = collections.defaultdict(list)
    for setup in history.setups:
        for each in _failures_of(setup, history.stored.listed):
            if not setup.branch.is_apart or history.commits[each.first].committed >= newest[setup.machine["machine"]]:
                by_case[setup.branch, each.series.key].append(each)
    return [_narrowed(each, alike) for alike in by_case.values() for each in alike]


def _narrowed(failure: Failure, alike: list[Failure]) -> Failure:
    """Date a failure back to a commit that its own setup skipped, if the same case began to fail there on another."""
    branch = failure.setup.branch
    skipped = branch.between(failure.last_good, failure.first) if failure.last_good else []
    began = {each.first for each in alike}
    return replace(failure, first=next((commit for commit in skipped if commit in began), failure.first))


def _failures_of(setup: Setup, listed: Listed) -> Iterator[Failure]:
    """List the series whose latest reading failed, unless they have been removed from the suite."""
    failing = [each for each in setup.series.values() if each.is_current and each.points[-1].status == FAILED]
    outrun = {commit for commit in {each.points[-1].commit for each in failing} if _was_run_again(setup, commit)}
    for series in failing:
        latest = series.points[-1].commit
        # The list may be another machine's or another configuration's, so it cannot speak for the newest commit.
        if latest == setup.commits[-1] or not (listed.has_lost(series.benchmark) or latest in outrun):
            # Commits that are on no branch do not follow from each other.
            points = series.standing[-1:] if setup.branch.is_apart else series.standing
            *_, first = itertools.takewhile(lambda point: point.status == FAILED, reversed(points))
            good = (point.commit for point in reversed(points) if point.value is not None)
            yield Failure(setup, series, first.commit, next(good, None))


def _was_run_again(setup: Setup, commit: str) -> bool:
    """Tell whether a commit's other cases were all measured again at a later commit. A failing case that was not has
    then been removed from the suite, and not just left out of a partial run."""
    places, all_series = setup.branch.places, setup.series.values()
    went_on = {each.key[:2] for each in all_series if places[each.points[-1].commit] > places[commit]}
    there = [each for each in all_series if any(point.commit == commit for point in each.points)]
    others = {each.key[:2] for each in there if (each.points[-1].commit, each.points[-1].status) != (commit, FAILED)}
    return bool(others) and others <= went_on
