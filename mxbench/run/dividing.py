"""Dividing a machine's jobs among the tasks of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..core.benchmark import Job
from ..core.deadline import Deadline
from ..executors.executor import Executor
from ..executors.tasks import deal_out
from ..sampling.batches import JOBS_ON_A_CARD, batches, shares_a_process, shown_together
from ..sampling.scheduler import grouped
from ..subject.environments import Environment
from ..subject.git import Revision
from .card_affinity import earlier_cards
from .order import by_last_result, with_an_opening


@dataclass(frozen=True)
class Part:
    """The jobs of one task, and where it is to run. `Task` describes those fields."""

    batches: Sequence[Sequence[Job]]
    machine: str
    card: str
    stage: int

    @property
    def jobs(self) -> list[Job]:
        return [job for batch in self.batches for job in batch]


def divide(
    jobs: Sequence[Job],
    executor: Executor,
    machine: str,
    environment: Environment,
    newest: Revision | None,
    deadline: Deadline,
) -> list[Part]:
    """Keep each case on the card that it had before. Under --max-time, begin with those with the oldest results."""
    cards = earlier_cards(environment, newest, machine, jobs, executor.cards[machine])
    card_of, on_card = dict(zip(map(id, jobs), cards, strict=True)), bool(executor.device.gpu)
    name = machine or next(iter(executor.machines), executor.machine["machine"])
    stages = with_an_opening(jobs) if executor.has_cheap_tasks else [list(jobs)]
    if deadline.is_set:
        stages = list(by_last_result(jobs, environment, newest, name).values())
    parts = []
    for stage, its_jobs in enumerate(stages):
        idle = max(1, executor.widths[machine] - len({card_of[id(job)] for job in its_jobs} - {""}))
        for alike in grouped(its_jobs, lambda job: (card_of[id(job)], on_card and job.cards)):
            card = card_of[id(alike[0])]
            for its_batches in batches_of_each_task(alike, 1 if card else idle, on_card, executor.has_cheap_tasks):
                parts.append(Part(its_batches, machine, card, stage))
    return parts


def batches_of_each_task(jobs: Sequence[Job], width: int, on_card: bool, are_cheap: bool) -> list[list[list[Job]]]:
    """Make tasks for `width` slots. A task is stored when it ends, so where tasks are cheap each is a single batch."""
    if not are_cheap:
        return [batches(dealt, on_card) for dealt in deal_out(shown_together(jobs), width, JOBS_ON_A_CARD)]
    if width == 1:
        return [[batch] for batch in batches(jobs, on_card)]
    apart = [batch for batch in batches(jobs, on_card) if not all(map(shares_a_process, batch))]
    taken = {id(job) for batch in apart for job in batch}
    shared = deal_out(shown_together([job for job in jobs if id(job) not in taken]), width, JOBS_ON_A_CARD)
    return [[batch] for batch in (*(batch for dealt in shared for batch in batches(dealt, on_card)), *apart)]
