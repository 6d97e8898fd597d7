"""Dividing a run's jobs into batches. The cases of a batch go through the rounds together, and are stored together."""

from collections.abc import Hashable, Sequence

from ..core.benchmark import Case, Job
from .scheduler import grouped

JOBS_ON_A_CARD = 8  # that share processes; with more, little is saved and results are stored later
JOBS_OF_A_PARENT = 24  # likewise


def comparison_key(case: Case) -> Hashable:
    """Return a value that is equal for the cases which are shown against each other."""
    benchmark = case.benchmark
    rest = {name: value for name, value in case.params.items() if name not in benchmark.compared_over}
    return benchmark.floor or benchmark.name, case.name if not benchmark.compared_over else repr(rest)


def shown_together(jobs: Sequence[Job]) -> list[list[Job]]:
    return grouped(jobs, lambda job: comparison_key(job.case))


def batches(jobs: Sequence[Job], on_card: bool) -> list[list[Job]]:
    found: list[list[Job]] = []
    by_module: dict[str, list[Job]] = {}  # the batch that is being filled
    for group in shown_together(jobs):
        if module := group[0].case.benchmark.shared_import:
            if module not in by_module or len(by_module[module]) >= JOBS_OF_A_PARENT:
                by_module[module] = []
                found.append(by_module[module])
            by_module[module] += group
        elif on_card and found and len(found[-1]) < JOBS_ON_A_CARD and all(map(shares_a_process, [*found[-1], *group])):
            found[-1] += group
        else:
            found.append(group)
    return found


def shares_a_process(job: Job) -> bool:
    """Tell whether a job can share processes on a card. One that times no warm step has only its own."""
    benchmark = job.case.benchmark
    return benchmark.uses_gpu and benchmark.shares_process and bool(job.steps)
