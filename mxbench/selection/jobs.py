"""From what the user asked for to jobs: the benchmarks, the cases that only the framework knows, and --set."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from ..core import console
from ..core.benchmark import ANY_FRAMEWORK, Benchmark, Job
from ..core.errors import UserError
from ..core.units import readable
from ..executors.executor import Executor
from ..machine.device import Device
from ..machine.host_memory import Allowance, allowance
from ..sampling.launcher import Launcher
from ..sampling.target import Target
from ..sampling.workers import START_SECONDS, Fault
from ..subject.building import BuildFailed
from ..subject.code import Code
from ..subject.git import Revision
from ..worker import discovery
from .discovery import find_benchmarks, in_our_interpreter
from .masking import masked
from .one_offs import Settings, one_offs
from .patterns import asks_for, matching, select, without

VALUE_BYTES = {"float16": 2, "float32": 4, "float64": 8}

Revisions = Sequence[Revision | None]  # of which the first that builds is used; None is the working tree


@dataclass(frozen=True)
class Selection:
    size: str
    patterns: Sequence[str] = ()
    settings: Settings = field(default_factory=dict)
    excluded: Sequence[str] = ()


def find_benchmarks_and_cases(
    executor: Executor, selection: Selection, *sides: tuple[Launcher, Revisions]
) -> list[Benchmark]:
    """List the first side's benchmarks. One that finds its cases has all sides', so that a lost one is missed."""
    return [
        _with_cases(executor, benchmark, sides)
        if benchmark.finds_cases and any(asks_for(pattern, benchmark) for pattern in selection.patterns)
        else benchmark
        for benchmark in find_benchmarks(executor, *sides[0])
    ]


def choose_jobs(
    executor: Executor, launcher: Launcher, benchmarks: Sequence[Benchmark], selection: Selection, strict: bool
) -> list[Job]:
    """Apply -b, --exclude, --size and --set. `strict` is as for `select`."""
    jobs = select(benchmarks, selection.size, selection.patterns, strict, selection.excluded)
    return apply_settings(executor, launcher, benchmarks, jobs, selection)


def mention_the_full_size(benchmarks: Sequence[Benchmark], selection: Selection) -> None:
    """Say what the size `small` leaves out, so that nobody wonders why a change to `params` has no effect."""
    if selection.size == "small" and not selection.settings:
        small, full = (
            len(without(matching(benchmarks, size, selection.patterns or [""]), selection.excluded))
            for size in ("small", "full")
        )
        if full > small:
            console.say(f"The size is small. With --size full, the benchmarks' params give {full - small} more cases.")


def apply_settings(
    executor: Executor, launcher: Launcher, benchmarks: Sequence[Benchmark], jobs: list[Job], selection: Selection
) -> list[Job]:
    """Replace the jobs by those that --set makes of them, if it is given."""
    if selection.settings:
        jobs = one_offs(benchmarks, jobs, selection.settings)
        _refuse_too_large(executor, launcher, jobs)
    return jobs


def _with_cases(executor: Executor, benchmark: Benchmark, sides: Sequence[tuple[Launcher, Revisions]]) -> Benchmark:
    found: list[Benchmark] = []
    faults: list[Exception] = []
    for launcher, revisions in sides:
        for revision in revisions:
            try:
                target = Target(launcher, launcher.use(revision))
                found.append(executor.ask(partial(_find_cases, benchmark), target, benchmark.framework))
                break
            except (Fault, BuildFailed) as fault:
                faults.append(fault)
    if not found:
        raise UserError(f"The cases of {benchmark.name} could not be found: {faults[0]}.")
    training = [case.params for each in found for case in each.cases("small") if case.benchmark.trains]
    forward_only = (values for each in found for values in each.forward_only)
    return replace(
        benchmark,
        small=[params for each in found for params in each.small],
        full=[params for each in found for params in each.full],
        forward_only=[values for values in forward_only if not any(values.items() <= p.items() for p in training)],
    )


def _find_cases(benchmark: Benchmark, target: Target) -> Benchmark:
    """Ask the framework for the cases, with no card in sight, which another run may be using."""
    launcher, code = target.launcher, target.code
    on_the_cpu = launcher.variant(Device(None), {}) if launcher.card else launcher
    with on_the_cpu.worker(benchmark.framework, code) as worker:
        return masked(replace(benchmark, **vars(worker.call(discovery.find_cases, benchmark))), launcher.environ)


def _room(target: Target) -> tuple[int | None, Allowance]:
    return target.launcher.card.total_bytes() if target.launcher.card else None, allowance()


def _refuse_too_large(executor: Executor, launcher: Launcher, jobs: Sequence[Job]) -> None:
    cases = [job.case for job in jobs if job.case.benchmark.knows_its_size]
    if not cases:
        return
    code = Code(launcher.project.working_models)
    with in_our_interpreter(launcher.project) as ours, ours.worker(ANY_FRAMEWORK, code, START_SECONDS) as worker:
        counts = worker.call(discovery.least_values, cases)
    on_card, on_host = executor.ask(_room, Target(launcher, code), None)
    for case, count in zip(cases, counts, strict=True):
        room, name = (on_card, "the card's memory") if on_card and case.benchmark.uses_gpu else on_host
        if (needed := count * VALUE_BYTES[case.dtype]) > room:
            raise UserError(
                f"{case} needs at least {readable(needed, 'bytes')}, and {name} is {readable(room, 'bytes')}. "
                "Give --set a smaller size."
            )
