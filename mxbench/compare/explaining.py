"""Why a case regressed: both sides under the profiler, and the facts in which they differ."""

import statistics
from dataclasses import replace
from typing import Any

from ..core.benchmark import Case
from ..core.measurement import differences
from ..core.metric import GPU_TIME
from ..core.reason import Reason
from ..profile.recording import FEWEST_STEPS, Recording, record
from ..profile.shares import of_two
from ..sampling.plan import STALL_STEPS
from ..sampling.target import Sides
from ..sampling.workers import Fault
from ..store.verdicts import Rise
from .results import Explanation

SETS_OF_PROCESSES = {"cpu": 3, "gpu": 1}  # on the CPU, one process can be slow for life
NOT_A_TIME = "it is not a time"


def differing_facts(sides: Sides, case: Case) -> list[str]:
    before, after = (side.launcher.for_benchmark(case.benchmark).facts(case.benchmark.framework) for side in sides)
    return differences(before, after)


def step_of(case: Case, series: str) -> str:
    """Name the step whose profile explains a series."""
    return case.benchmark.main_step if series == GPU_TIME else series


def explain(sides: Sides, case: Case, series: str, by_stalls: bool = False) -> Explanation:
    """Profile both sides. `by_stalls` is for a verdict on the total time, which the typical step would not show."""
    facts, series = Explanation(differences=differing_facts(sides, case)), step_of(case, series)
    if not case.benchmark.is_timed or series not in case.benchmark.steps:
        return replace(facts, no_profile=NOT_A_TIME)
    fewest, centre = (2 * STALL_STEPS, statistics.fmean) if by_stalls else (FEWEST_STEPS, statistics.median)
    base, head = Recording(), Recording()
    try:
        for _ in range(SETS_OF_PROCESSES[sides[1].for_benchmark(case.benchmark).launcher.device.kind]):
            for recording, more in zip((base, head), _record(sides, case, series, fewest), strict=True):
                recording.extend(more)
    except Fault as fault:
        return replace(facts, no_profile=str(fault))
    rises: dict[str, Any] = {kind: [Rise(**row) for row in rows] for kind, rows in of_two(base, head, centre).items()}
    return replace(facts, **rises, no_kernels=base.no_kernels or head.no_kernels)


def _record(sides: Sides, case: Case, step: str, fewest: int) -> list[Recording]:
    """Record the sides in turns, or one after the other where they cannot be on the card together."""
    try:
        return record(sides, case, step, fewest)
    except Fault as fault:
        if not sides[0].for_benchmark(case.benchmark).launcher.card or fault.reason == Reason.TIMEOUT:
            raise
    return [record([side], case, step, fewest)[0] for side in sides]
