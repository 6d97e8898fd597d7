"""Choosing what a gate judges. The code under test can decide which cases exist, so both sides are asked."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ..core.benchmark import Benchmark, Case, Job
from ..core.errors import UserError
from ..core.metric import GPU_MEMORY, GPU_TIME, HOST_MEMORY
from ..executors.executor import Executor
from ..machine.device import Device
from ..sampling.launcher import Launcher
from ..selection.discovery import find_benchmarks
from ..selection.jobs import Selection, apply_settings, find_benchmarks_and_cases
from ..selection.patterns import matching, select, without
from .setup import Launchers, Wanted
from .team_rules import warn_of_idle_thresholds


def judged_jobs(
    executor: Executor, launchers: Sequence[Launchers], base: Wanted, head: Wanted, selection: Selection
) -> list[list[Job]]:
    """Give the jobs of each environment, for whose base and head `launchers` has a pair."""
    on_cards = bool(base.device.gpu and head.device.gpu)

    def is_judged(job: Job) -> bool:
        return bool(judged_series(job, on_cards))

    listed = [_list_both(executor, pair, base, head, selection) for pair in launchers]
    everywhere = [benchmark for in_base, in_head in listed for benchmark in (*in_head, *in_base)]
    # This refuses a pattern that matches nothing.
    select(everywhere, selection.size, selection.patterns, strict=True, excluded=selection.excluded)
    warn_of_idle_thresholds(launchers[0][1].project, everywhere)
    for pattern in selection.patterns:
        if not any(map(is_judged, matching(everywhere, selection.size, [pattern]))):
            judged = "warm steps, GPU time and memory" if on_cards else "warm steps and host memory"
            raise UserError(f"The gate judges {judged} here, and {pattern!r} matches none of them.")
    found = []
    for (_, launcher), (in_base, in_head) in zip(launchers, listed, strict=True):
        jobs = without(_merge(in_base, in_head, selection), selection.excluded)
        if selection.settings:
            jobs = _with_settings(executor, launcher, [*in_base, *in_head], jobs, selection)
        found.append(list(filter(is_judged, jobs)))
    if selection.excluded and not any(found):
        raise UserError("--exclude leaves out all that the gate could judge.")
    return found


def judged_series(job: Job, on_cards: bool) -> list[str]:
    """List those of a job's series that get a verdict."""
    benchmark = job.case.benchmark
    from_the_card = (GPU_TIME, GPU_MEMORY) if on_cards and benchmark.uses_gpu else ()
    return [series for series in job.series if series in (*benchmark.steps, *from_the_card, HOST_MEMORY)]


def count_steps(jobs: Iterable[Job], device: Device) -> int:
    """Count the verdicts on times and values, each of which is a chance of a false alarm."""
    return sum(
        len(job.steps) + bool(device.gpu and GPU_TIME in (*job.series, *job.case.benchmark.unasked_series))
        for job in jobs
    )


def _list_both(
    executor: Executor, launchers: Launchers, base: Wanted, head: Wanted, selection: Selection
) -> tuple[list[Benchmark], list[Benchmark]]:
    """List the base's benchmarks and the head's. A module that needs the head's code has none at the base."""
    in_head = find_benchmarks_and_cases(
        executor, selection, (launchers[1], [head.revision]), (launchers[0], [base.revision])
    )
    if launchers[0] is launchers[1] and base.revision == head.revision:
        return in_head, in_head
    in_base = find_benchmarks(executor, launchers[0], [base.revision], skips_broken=True)
    # One that finds its cases has those of both sides already.
    return [benchmark for benchmark in in_base if not benchmark.finds_cases], in_head


def _with_settings(
    executor: Executor, launcher: Launcher, benchmarks: Sequence[Benchmark], jobs: Sequence[Job], selection: Selection
) -> list[Job]:
    """Apply --set. A job whose case or step the head has lost takes no other values, so that it fails as it is."""
    by_name = {benchmark.name: benchmark for benchmark in benchmarks}  # the head's come last, and win
    kept: list[Job] = []
    lost: list[Job] = []
    for job in jobs:
        has_lost_a_step = not set(job.series) <= set(by_name[job.case.benchmark.name].series)
        (lost if job.is_lost or has_lost_a_step else kept).append(job)
    return (kept and apply_settings(executor, launcher, list(by_name.values()), kept, selection)) + lost


def _check_same_meaning(base: Benchmark, head: Benchmark) -> None:
    old, new = (
        f"{each.metric(each.main_step).unit} (better: {each.metric(each.main_step).direction})" for each in (base, head)
    )
    if old != new:
        raise UserError(
            f"{head.name} is in {old} at the base and in {new} at the head, so its numbers cannot be compared. "
            "Give it one unit and one higher_is_better."
        )


def _merge(in_base: Sequence[Benchmark], in_head: Sequence[Benchmark], selection: Selection) -> list[Job]:
    """Keep the head's jobs, and add what only the base has: whole cases, and further steps of a case."""
    patterns = selection.patterns or [""]
    jobs = {_key(job.case): job for job in matching(in_head, selection.size, patterns)}
    kept = {_key(case) for benchmark in in_head for case in benchmark.cases("full")}
    for job in matching(in_base, selection.size, patterns):
        key = _key(job.case)
        if key in jobs:
            _check_same_meaning(job.case.benchmark, jobs[key].case.benchmark)
        if key not in jobs or len(job.series) > len(jobs[key].series):
            jobs[key] = replace(job, is_lost=key not in kept)
    return list(jobs.values())


def _key(case: Case) -> tuple[str, ...]:
    return case.benchmark.name, *case.benchmark.place_of(case)
