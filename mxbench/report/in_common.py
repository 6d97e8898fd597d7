"""The newest commit at which two setups have measured the same series, so that Compare need not mix code in."""

import collections
import itertools
from collections.abc import Sequence

from ..history.branches import Branch
from ..history.series import Key, Point, Series, Setup


def earlier_points_in_common(setups: Sequence[Setup]) -> dict[Series, list[Point]]:
    """Give the points that another setup on the same branch needs of a series, newest first and without its latest."""
    alike: dict[tuple[Branch, Key], list[Series]] = collections.defaultdict(list)
    for setup in setups:
        for key, series in setup.series.items():
            alike[setup.branch, key].append(series)
    found = {}
    for (branch, _), group in (item for item in alike.items() if len(item[1]) > 1):
        points = {series: {point.commit: point for point in series.standing} for series in group}
        needed: dict[Series, set[str]] = {series: set() for series in points}
        for one, other in itertools.combinations(points, 2):
            if shared := next((commit for commit in reversed(points[one]) if commit in points[other]), None):
                needed[one].add(shared)
                needed[other].add(shared)
        for series, commits in needed.items():
            earlier = sorted(commits - {series.points[-1].commit}, key=branch.places.__getitem__, reverse=True)
            found[series] = [points[series][commit] for commit in earlier]
    return found
