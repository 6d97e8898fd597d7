"""`asv find`: the largest change in a range, from stored measurements. `mxbench bisect` uses paired verdicts."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..core import console
from ..core.direction import DECLARE, is_worse
from ..core.errors import UserError
from ..core.units import readable
from ..executors.choosing import Placement, machine_of
from ..executors.inline import Inline
from ..machine.device import choose_size
from ..run.record import Options
from ..run.run import Run
from ..selection.jobs import Selection
from ..subject.commits import fetch
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import device_of
from ..subject.project import Project
from .hooks import Original

Values = Mapping[str, float]  # by case; empty where a commit has none


def find(original: Original, project: Project, range_spec: str, bench: str, **given: Any) -> int:
    fetch(project)
    device, commits = device_of(project, None), project.versioned().commits(range_spec)[::-1]
    if not commits:
        raise UserError(f"The range {range_spec!r} holds no commit.")
    environments = choose_environments(project, device, specs=given.get("env_spec") or ())[:1]
    if not environments[0].has_commits:
        raise UserError("No commit is installed into an existing environment, so it cannot search a range.")
    executor = Inline(project.cache, device, machine_of(project, device, given.get("machine")))
    options = Options(stores=not given.get("skip_save"), shows_output=bool(given.get("show_stderr")))
    with Run(project, Placement(executor, environments), options) as run:
        run.choose([project.revision(commits[-1])], Selection(choose_size(None, device), [bench]))
        names = {job.case.metric(series).name for job in run.jobs for series in job.series}
        if len(names) > 1 and bench not in names:
            raise UserError(f"{bench!r} matches more than one benchmark.")
        name = bench if bench in names else names.pop()
        run.narrow(name)
        direction = run.jobs[0].case.metric(run.jobs[0].series[0]).direction
        rises = (direction == "higher") == bool(given.get("invert"))

        @functools.cache
        def values(commit: str) -> Values:
            revision = project.revision(commit)
            (outcome,) = run.measure_each([revision])
            found = [each for _, group in outcome.measured for each in group if each.benchmark == name]
            shown = (each.status if each.value is None else readable(each.value, each.unit) for each in found)
            console.say(f"{revision}: {', '.join(shown)}")
            return {each.case: each.value for each in found if each.value is not None}

        before, after = largest_rise(commits, values, 1 if rises else -1)
    words = {True: "regression", False: "improvement", None: "rise" if rises else "fall"}
    print(f"Greatest {words[is_worse(direction, rises)]} found: {after[:8]}")
    if direction == "unknown":
        print(f"To search for a regression, {DECLARE}.")
    if between := commits[commits.index(before) + 1 : commits.index(after)]:
        print(f"It may also be at one of these, which gave no number: {' '.join(commit[:8] for commit in between)}")
    return 0


def largest_rise(commits: Sequence[str], values: Callable[[str], Values], sign: int) -> tuple[str, str]:
    """Find the commits before and after the largest rise. One that has no number is passed over."""

    def rise(a: str, b: str) -> float:
        pairs = [(values(a)[case], values(b)[case]) for case in values(a).keys() & values(b).keys()]
        return max((sign * (y - x) / (abs(x) + abs(y) or 1) for x, y in pairs), default=0)

    left = list(commits)
    for end in (0, -1):
        while left and not values(left[end]):
            del left[end]
    if len(left) < 2:
        raise UserError("Fewer than two commits of the range give a number.")
    while len(left) > 2:
        middle = (len(left) - 1) // 2
        if not values(left[middle]):
            del left[middle]
        elif rise(left[0], left[middle]) >= rise(left[middle], left[-1]):
            left = left[: middle + 1]
        else:
            left = left[middle:]
    return left[0], left[1]
