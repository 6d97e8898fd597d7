"""Choosing among the benchmarks' cases."""

import re
from collections.abc import Sequence
from dataclasses import replace

from ..core import console
from ..core.benchmark import Benchmark, Case, Job
from ..core.errors import UserError
from ..core.spellings import is_found


def select(
    benchmarks: Sequence[Benchmark],
    size: str,
    patterns: Sequence[str] = (),
    strict: bool = False,
    excluded: Sequence[str] = (),
) -> list[Job]:
    """Choose the jobs in which a pattern is found, in `benchmark.series` or in asv's `benchmark.series('case')`. A
    pattern that matches nothing, where another does, gets a warning. With `strict`, for commands whose success vouches
    for all that was asked, it is an error."""
    jobs = matching(benchmarks, size, patterns or [""])
    if unmatched := [pattern for pattern in patterns or [""] if not matching(benchmarks, size, [pattern])]:
        quoted = " or ".join(f"'{pattern}'" for pattern in unmatched)
        message = f"No benchmark matches {quoted} at size {size}. {_remedy(benchmarks, unmatched)}"
        if strict or not jobs:
            raise UserError(message)
        console.warn(message)
    for pattern in (pattern for pattern in excluded if without(jobs, [pattern]) == jobs):
        console.warn(f"--exclude '{pattern}' matches none of the chosen cases.")
    if not (jobs := without(jobs, excluded)):
        raise UserError("--exclude leaves out every case that was chosen.")
    if faults := [job.case.benchmark.fault for job in jobs if job.case.benchmark.fault]:
        raise UserError(faults[0])
    return jobs


def asks_for(pattern: str, benchmark: Benchmark) -> bool:
    """Tell whether a pattern applies to the benchmark at all. One with hundreds of cases is not to be caught by `-b
    forward`."""
    return not (benchmark.finds_cases or benchmark.only_by_name) or benchmark.name in pattern


def _remedy(benchmarks: Sequence[Benchmark], unmatched: Sequence[str]) -> str:
    if matching(benchmarks, "full", unmatched):
        return "It does with --size full."
    unasked = [
        benchmark.name for benchmark in benchmarks if not all(asks_for(pattern, benchmark) for pattern in unmatched)
    ]
    return "`mxbench list` shows the names." + "".join(f" For {name}, spell that name out." for name in unasked)


def matching(benchmarks: Sequence[Benchmark], size: str, patterns: Sequence[str]) -> list[Job]:
    """Find the jobs in which any of the patterns is found. There may be none."""
    check_patterns(patterns)

    def wanted(case: Case, series: str) -> bool:
        return any(asks_for(pattern, case.benchmark) and names(pattern, case, series) for pattern in patterns)

    cases = [case for benchmark in benchmarks for case in benchmark.cases(size)]
    jobs = [Job(case, [series for series in case.benchmark.series if wanted(case, series)]) for case in cases]
    return [job for job in jobs if job.series]


def without(jobs: Sequence[Job], excluded: Sequence[str]) -> list[Job]:
    """Leave out the series in which any of the patterns is found, also those that would come unasked."""
    check_patterns(excluded)

    def kept(job: Job) -> Job:
        case = job.case
        gone = [s for s in (*job.series, *case.benchmark.unasked_series) if any(names(p, case, s) for p in excluded)]
        if unasked := [series for series in gone if series not in job.series]:
            case = replace(case, benchmark=replace(case.benchmark, unwanted_series=unasked))
        return replace(job, case=case, series=[series for series in job.series if series not in gone])

    return [job for job in map(kept, jobs) if job.series]


def names(pattern: str, case: Case, series: str) -> bool:
    """Search asv's spellings of a series' name, and ours too for a pattern that names a parameter, as in size=10."""
    name = case.metric(series).name
    ours = [f"{name}({case.label})"] if re.search(r"\w=", pattern) else []
    return is_found(pattern, [name, f"{name}({', '.join(case.axes)})", *ours])


def check_patterns(patterns: Sequence[str]) -> None:
    for pattern in patterns:
        try:
            re.compile(pattern)
        except re.error as error:
            raise UserError(f"The pattern {pattern!r} is not a regular expression: {error}.") from error
