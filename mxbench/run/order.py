"""The order of a run. A long one opens with a few small cases, so that its first tables come soon. One that --max-time
may cut short begins with the cases that were measured longest ago, so that successive runs reach every case in turn."""

from collections.abc import Hashable, Sequence

from ..core.benchmark import Case, Job
from ..core.measurement import OK
from ..sampling.batches import comparison_key
from ..sampling.scheduler import grouped
from ..subject.environments import Environment
from ..subject.git import Revision
from .card_affinity import nearest_files

Date = tuple[int, ...]  # a commit's place in the history
NEVER: Date = ()


def opening_cases(jobs: Sequence[Job]) -> list[Case]:
    """List the small cases of the benchmarks that come first, if the run has other benchmarks too."""
    first = [job.case for job in jobs if job.case.benchmark.comes_first]
    return [case for case in first if case.params in case.benchmark.small] if len(first) < len(jobs) else []


def with_an_opening(jobs: Sequence[Job]) -> list[list[Job]]:
    """Divide jobs into parts that follow each other: one for each family of opening cases, with the cases that are
    shown against them, and then the rest."""
    opening = {comparison_key(case): case.benchmark.floor or case.benchmark.name for case in opening_cases(jobs)}
    parts = grouped(jobs, lambda job: opening.get(comparison_key(job.case)))
    return sorted(parts, key=lambda part: comparison_key(part[0].case) not in opening)


def by_last_result(
    jobs: Sequence[Job], environment: Environment, newest: Revision | None, machine: str
) -> dict[Date, list[Job]]:
    """Group jobs by the last commit at which they were measured, oldest first. Jobs that are shown against each other
    stay together. A commit with no number at all, such as one that does not build, does not count."""
    last: dict[tuple[str, str], Date] = {}
    for file in nearest_files(environment, newest, machine):
        if any(each.status == OK for each in file.measurements.values()):
            last.update({key: max(last.get(key, NEVER), file.order) for key in file.measurements})
    dates: dict[Hashable, list[Date]] = {}
    for job in jobs:
        its_own = (last.get((job.case.metric(series).name, job.case.name), NEVER) for series in job.series)
        dates.setdefault(comparison_key(job.case), []).append(max(its_own, default=NEVER))
    groups: dict[Date, list[Job]] = {}
    for job in jobs:
        groups.setdefault(min(dates[comparison_key(job.case)]), []).append(job)
    return dict(sorted(groups.items()))
