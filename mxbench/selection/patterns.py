"""Choosing among the benchmarks' cases."""

import re
from collections.abc import Sequence

from ..core import console
from ..core.benchmark import Benchmark, Case, Job
from ..core.errors import UserError


def select(suites: Sequence[Benchmark], size: str, patterns: Sequence[str] = (), strict: bool = False) -> list[Job]:
    """The jobs in which a pattern is found, in `suite.series` or in asv's `suite.series('case')`.

    A pattern that matches nothing, where another does, gets a warning. With `strict`, for commands whose success
    vouches for all that was asked, it is an error.
    """
    jobs = matching(suites, size, patterns or [""])
    if unmatched := [pattern for pattern in patterns or [""] if not matching(suites, size, [pattern])]:
        quoted = " or ".join(f"'{pattern}'" for pattern in unmatched)
        message = f"No benchmark matches {quoted} at size {size}. {_remedy(suites, unmatched)}"
        if strict or not jobs:
            raise UserError(message)
        console.warn(message)
    if faults := [job.case.suite.fault for job in jobs if job.case.suite.fault]:
        raise UserError(faults[0])
    return jobs


def asks_for(pattern: str, suite: Benchmark) -> bool:
    """Whether the pattern applies to the suite at all. One of hundreds of cases is not to be caught by `-b forward`."""
    return not (suite.finds_cases or suite.only_by_name) or suite.name in pattern


def _remedy(suites: Sequence[Benchmark], unmatched: Sequence[str]) -> str:
    if matching(suites, "full", unmatched):
        return "It does with --size full."
    unasked = [suite.name for suite in suites if not all(asks_for(pattern, suite) for pattern in unmatched)]
    return "`mxbench list` shows the names." + "".join(f" For {name}, spell that name out." for name in unasked)


def matching(suites: Sequence[Benchmark], size: str, patterns: Sequence[str]) -> list[Job]:
    """Find the jobs in which any of the patterns is found. There may be none."""
    try:
        compiled = [re.compile(pattern) for pattern in patterns]
    except re.error as error:
        raise UserError(f"The pattern {error.pattern!r} is not a regular expression: {error}.") from error

    def is_found(pattern: re.Pattern[str], case: Case, series: str) -> bool:
        """Search asv's spellings of the name, and ours too for a pattern that names a parameter, as in size=10."""
        name = case.benchmark(series)
        names = [name, f"{name}({', '.join(case.axes)})"]
        if re.search(r"\w=", pattern.pattern):
            names.append(f"{name}({case.label})")
        return asks_for(pattern.pattern, case.suite) and any(map(pattern.search, names))

    def wanted(case: Case, series: str) -> bool:
        return any(is_found(pattern, case, series) for pattern in compiled)

    cases = [case for suite in suites for case in suite.cases(size)]
    jobs = [Job(case, [series for series in case.suite.series if wanted(case, series)]) for case in cases]
    return [job for job in jobs if job.series]
