"""The order of a run that --max-time may cut short. It begins with the cases that were measured longest ago, so that
runs at successive commits reach every case in turn."""

from collections.abc import Hashable, Sequence

from ..core.benchmark import Job
from ..core.measurement import OK
from ..sampling.batches import comparison_key
from ..subject.environments import Environment
from ..subject.git import Revision
from .card_affinity import nearest_files

Date = tuple[int, ...]  # a commit's place in the history
NEVER: Date = ()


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
