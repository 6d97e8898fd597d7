"""Why a case regressed: both sides under the profiler, and the facts in which they differ."""

import contextlib
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ..core.benchmark import VALUE, Case
from ..core.measurement import differences
from ..core.reason import Reason
from ..profile.recording import FEWEST_STEPS, Recording, for_profiling, record
from ..profile.shares import of_two
from ..sampling.plan import STALL_STEPS
from ..sampling.workers import Fault
from .processes import Processes
from .sides import Side, Sides

SETS_OF_PROCESSES = {"cpu": 3, "gpu": 1}  # on the CPU, one process can be slow for life
NOT_A_TIME = "it is not a time"


@dataclass(frozen=True)
class Explanation:
    """As a case of the gate's JSON has it."""

    operators: Sequence[dict[str, Any]] = field(default_factory=list)
    layers: Sequence[dict[str, Any]] = field(default_factory=list)
    differences: Sequence[str] = field(default_factory=list)
    no_profile: str | None = None  # why, where one was asked for


def differing_facts(sides: Sides, case: Case) -> list[str]:
    before, after = (side.launcher.for_suite(case.suite).facts(case.suite.framework) for side in sides)
    return differences(before, after)


def explain(sides: Sides, case: Case, series: str, by_stalls: bool = False) -> Explanation:
    """`by_stalls` is for a verdict on the total time, which the typical step would not show."""
    facts = Explanation(differences=differing_facts(sides, case))
    if series == VALUE or series not in case.suite.steps:
        return replace(facts, no_profile=NOT_A_TIME)
    profiled = [replace(side.alone(), launcher=for_profiling(side.launcher, case)) for side in sides]
    fewest, centre = (2 * STALL_STEPS, statistics.fmean) if by_stalls else (FEWEST_STEPS, statistics.median)
    base, head = Recording(), Recording()
    try:
        for _ in range(SETS_OF_PROCESSES[profiled[1].launcher.device.kind]):
            for recording, more in zip((base, head), _record(profiled, case, series, fewest), strict=True):
                recording.extend(more)
    except Fault as fault:
        return replace(facts, no_profile=str(fault))
    found = of_two(base, head, centre)
    return replace(facts, operators=found["operators"], layers=found["layers"])


def _record(sides: Sequence[Side], case: Case, step: str, fewest: int) -> list[Recording]:
    """In turns, or one side after the other where they cannot be on the card together."""
    try:
        with contextlib.ExitStack() as stack:
            processes = Processes(sides, [case] * len(sides), stack)
            if not sides[0].launcher.card:
                with processes.surveyed():
                    processes.turn(step)  # which starts the framework's threads
                processes.place()
            return record(processes.each, step, fewest)
    except Fault as fault:
        if len(sides) == 1 or not sides[0].launcher.card or fault.reason == Reason.TIMEOUT:
            raise
    return [_record([side], case, step, fewest)[0] for side in sides]
