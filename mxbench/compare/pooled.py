"""The gate on whatever hardware the sides' launchers stand for. In a pool, both sides of a case go to one station."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ..core.benchmark import Job, label_of, one_of_each_kind
from ..core.privacy import public_text
from ..executors.launcher import PoolLauncher
from ..executors.station import Build, Station
from ..executors.tasks import Done, Effort, Pool, Task, cut
from .findings import Findings
from .forecast import CAVEAT
from .jobs import count_steps
from .running import CASES_IN_A_BATCH, compare
from .schedule import Rules
from .sides import Side, Sides

R = TypeVar("R")


def compare_each(contests: Sequence[Sides], jobs: Sequence[Job], rules: Rules) -> list[Findings]:
    """A pool compares them all at once."""
    if not jobs:
        return [Findings() for _ in contests]
    if not contests or not (pool := _pool_of(contests[0])):
        return [compare(_prepared(sides, jobs), jobs, rules) for sides in contests]
    steps = max(rules.steps_in_all, count_steps(jobs))
    its_rules = replace(rules, steps_in_all=steps * len(pool.widths), gates_to_follow=0)
    tasks: list[Task[Findings]] = []
    planned: list[tuple[int, list[Job]]] = []
    for machine, width in pool.widths.items():
        pieces = cut(jobs, math.ceil(width / len(contests)), CASES_IN_A_BATCH)
        pairs = [(number, piece) for number in range(len(contests)) for piece in pieces]
        for place, (number, piece) in enumerate(pairs):
            turns_left = math.ceil((len(pairs) - place) / width)
            work = partial(
                _at_a_station,
                _builds(contests[number], jobs),
                one_of_each_kind(jobs),
                partial(_compare, piece, its_rules, turns_left),
            )
            tasks.append(Task(work, label_of(piece), len(piece), machine))
        planned += pairs
    findings = [Findings() for _ in contests]
    for place, outcome in sorted(
        pool.run(tasks, Effort(rules.deadline, rules.gates_to_follow, CAVEAT)), key=lambda item: item[0]
    ):
        number, piece = planned[place]
        if isinstance(outcome, Done):
            findings[number].extend(outcome.value.on(outcome.machine["machine"]))
        else:
            machine = tasks[place].machine or next(iter(pool.machines), "")
            findings[number].extend(Findings.undone(piece, contests[number], public_text(outcome.failure)).on(machine))
    for each in findings:
        each.sort_as(jobs)
    return findings


def with_sides(sides: Sides, jobs: Sequence[Job], work: Callable[[Sides], R], machine: str = "") -> R:
    """Have `work` done where the sides can run those jobs."""
    if not (pool := _pool_of(sides)):
        return work(_prepared(sides, jobs))
    at_a_station = partial(_at_a_station, _builds(sides, jobs), one_of_each_kind(jobs), work)
    return pool.call(Task(at_a_station, label_of(jobs), machine=machine)).value


def _pool_of(sides: Sides) -> Pool | None:
    launcher = sides[0].launcher
    return launcher.pool if isinstance(launcher, PoolLauncher) else None


def _prepared(sides: Sides, jobs: Sequence[Job]) -> Sides:
    for side in sides:
        side.launcher.prepare(jobs)
    return sides


def _builds(sides: Sides, jobs: Sequence[Job]) -> list[Build]:
    return [
        side.launcher.build(side.code) for side in _prepared(sides, jobs) if isinstance(side.launcher, PoolLauncher)
    ]


def _at_a_station(builds: Sequence[Build], kinds: Sequence[Job], work: Callable[[Sides], R], station: Station) -> R:
    base, head = station.open(builds)
    sides = Side("base", base, station.code(builds[0])), Side("head", head, station.code(builds[1]))
    return work(_prepared(sides, kinds))


def _compare(jobs: Sequence[Job], rules: Rules, turns_left: int, sides: Sides) -> Findings:
    """It leaves their shares of --max-time to the pieces that this station will take later."""
    return compare(sides, jobs, replace(rules, deadline=rules.deadline.part(turns_left)))
