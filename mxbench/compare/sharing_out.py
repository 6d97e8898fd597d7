"""Sharing gates out among an executor's slots. Both sides of a case go to one slot."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..core.benchmark import Job, label_of, most_cards, one_of_each_kind
from ..core.privacy import public_text
from ..executors.executor import Executor
from ..executors.slot import Slot
from ..executors.tasks import Done, Effort, Task, deal_out
from ..sampling.scheduler import grouped
from ..sampling.target import Sides
from ..subject.git import Revision
from .findings import undone
from .gate import CASES_IN_A_BATCH, compare
from .jobs import count_steps
from .results import Findings
from .setup import Launchers, build_sides
from .stopping import Rules

R = TypeVar("R")

CAVEAT = "Noise can make it longer."


def compare_each(executor: Executor, contests: Sequence[Sides], jobs: Sequence[Job], rules: Rules) -> list[Findings]:
    """Gate the jobs on each pair of sides, all at once where the executor has room."""
    findings, kinds = [Findings() for _ in contests], one_of_each_kind(jobs)
    if not (jobs and contests):
        return findings
    for side in (side for sides in contests for side in sides):
        executor.prepare(side.launcher, jobs)
    steps = max(rules.steps_in_all, count_steps(jobs, executor.device))
    its_rules = replace(rules, steps_in_all=steps * len(executor.widths))
    tasks: list[Task[Findings]] = []
    planned: list[tuple[int, Sequence[Job]]] = []
    for machine, width in executor.widths.items():
        parts = _divide(jobs, math.ceil(width / len(contests)), executor.has_cheap_tasks and width == 1)
        its_own = [(number, part) for number in range(len(contests)) for part in parts]
        for place, (number, part) in enumerate(its_own):
            turns_left = math.ceil((len(its_own) - place) / width)
            work = partial(_compare, contests[number], part, kinds, its_rules, turns_left)
            tasks.append(Task(work, label_of(part), len(part), machine, cards=most_cards(part)))
        planned += its_own
    outcomes = dict(executor.run(tasks, Effort(rules.deadline, rules.gates_to_follow, CAVEAT)))
    for place, (number, part) in enumerate(planned):
        if isinstance(outcome := outcomes[place], Done):
            found, machine = outcome.value, outcome.machine["machine"]
        else:
            found = undone(part, contests[number][1], public_text(outcome.failure))
            machine = tasks[place].machine or next(iter(executor.machines), "")
        findings[number].extend(found.marked(machine=machine))
    for each in findings:
        each.sort_as(jobs)
    return findings


def compare_in_each_environment(
    executor: Executor,
    launchers: Sequence[Launchers],
    base: Revision | None,
    head: Revision | None,
    jobs: Sequence[Sequence[Job]],
    rules: Rules,
) -> Findings:
    """Build and gate two revisions with each pair of launchers. All share one risk of a false alarm."""
    rules, findings = replace(rules, steps_in_all=sum(count_steps(each, executor.device) for each in jobs)), Findings()
    for pair, its_jobs in zip(launchers, jobs, strict=True):
        findings.extend(*compare_each(executor, [build_sides(pair, base, head)], its_jobs, rules))
    return findings


def _divide(jobs: Sequence[Job], width: int, is_whole: bool) -> list[Sequence[Job]]:
    """Divide the jobs among tasks. In a single one, an undecided case can use the budget that any other has left."""
    if is_whole:
        return [jobs]
    by_cards = grouped(jobs, lambda job: job.cards)
    return [part for alike in by_cards for part in deal_out([[job] for job in alike], width, CASES_IN_A_BATCH)]


def _compare(
    sides: Sides, jobs: Sequence[Job], kinds: Sequence[Job], rules: Rules, turns_left: int, slot: Slot
) -> Findings:
    """Gate some jobs, and leave their shares of --max-time to the tasks that this slot will take later."""
    base, head = slot.targets(sides, kinds)
    return compare((base, head), jobs, replace(rules, deadline=rules.deadline.part(turns_left)), slot.report)


def with_sides(
    executor: Executor, sides: Sides, jobs: Sequence[Job], work: Callable[[Sides], R], machine: str = ""
) -> R:
    """Have `work` done where the sides can run those jobs."""
    for side in sides:
        executor.prepare(side.launcher, jobs)
    whole = partial(_with_sides, sides, one_of_each_kind(jobs), work)
    return executor.call(Task(whole, label_of(jobs), machine=machine, cards=most_cards(jobs)))


def _with_sides(sides: Sides, kinds: Sequence[Job], work: Callable[[Sides], R], slot: Slot) -> R:
    base, head = slot.targets(sides, kinds)
    return work((base, head))
