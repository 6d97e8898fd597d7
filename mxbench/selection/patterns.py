"""Choosing among the benchmarks' cases."""

import re
from collections.abc import Sequence

from ..core import console
from ..core.benchmark import Benchmark, Case, Job
from ..core.errors import UserError


def select(benchmarks: Sequence[Benchmark], size: str, patterns: Sequence[str] = (), strict: bool = False) -> list[Job]:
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
    try:
        compiled = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UserError(f"The pattern {error.pattern!r} is not a regular expression: {error}.") from error

    def is_found(pattern: re.Pattern[str], case: Case, series: str) -> bool:
        """Search asv's spellings of the name, and ours too for a pattern that names a parameter, as in size=10."""
        name = case.metric(series).name
        names = [name, f"{name}({', '.join(case.axes)})"]
        if re.search(r"\w=", pattern.pattern):
            names.append(f"{name}({case.label})")
        return asks_for(pattern.pattern, case.benchmark) and any(map(pattern.search, names))

    def wanted(case: Case, series: str) -> bool:
        return any(is_found(pattern, case, series) for pattern in compiled)

    cases = [case for benchmark in benchmarks for case in benchmark.cases(size)]
    jobs = [Job(case, [series for series in case.benchmark.series if wanted(case, series)]) for case in cases]
    return [job for job in jobs if job.series]
