"""--set: the chosen cases again, with other values for some parameters."""

import difflib
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

from ..core import console
from ..core.benchmark import LARGEST_NUMBER, Benchmark, Job, told_apart
from ..core.case_names import Params, value_of
from ..core.errors import UserError
from ..worker.differences import TOLERANCES

Settings = Mapping[str, Sequence[str]]  # each parameter's values, as they were typed

MOST_CASES = 1000
MOST_LISTED = 20


def one_offs(benchmarks: Sequence[Benchmark], jobs: Sequence[Job], settings: Settings) -> list[Job]:
    """Give each job's case every combination of the values. Benchmarks that lack one of the parameters are left out."""
    chosen = {job.case.benchmark.name for job in jobs}
    declared = {benchmark.name: _declared(benchmark) for benchmark in benchmarks if benchmark.name in chosen}
    able = {
        benchmark.name: benchmark
        for benchmark in benchmarks
        if benchmark.name in chosen and settings.keys() <= declared[benchmark.name].keys()
    }
    if not able:
        raise UserError(_why_none_takes(settings, declared))
    if math.prod(map(len, settings.values())) > MOST_CASES:
        raise UserError(f"--set makes more than {MOST_CASES:,} cases. Give it fewer values.")
    sweeps = {name: _sweep(benchmark, declared[name], settings) for name, benchmark in able.items()}
    found: dict[tuple[str, str], Job] = {}
    for job in jobs:
        for values in sweeps.get(job.case.benchmark.name, ()):
            case = able[job.case.benchmark.name].changed(job.case, values)
            key = case.benchmark.name, repr(case.reprs or case.params)
            wanted = {*job.series, *(found[key].series if key in found else ())}
            found[key] = Job(case, [series for series in case.benchmark.series if series in wanted])
        if len(found) > MOST_CASES:
            raise UserError(f"--set makes more than {MOST_CASES:,} cases. Give it fewer values, or choose with -b.")
    if left_out := [name for name in declared if name not in able]:
        console.warn(f"Left out, since they lack a parameter that --set names: {', '.join(left_out)}.")
    if not any(job.series for job in found.values()):
        raise UserError("The cases that --set makes have no backward pass, and -b chooses nothing else.")
    return _named([job for job in found.values() if job.series], able)


def _named(jobs: Sequence[Job], benchmarks: Mapping[str, Benchmark]) -> list[Job]:
    """Name the new cases apart from each other and from those that their benchmarks declare."""
    cases = {
        name: iter(
            told_apart([*(job.case for job in jobs if job.case.benchmark.name == name), *benchmark.cases("full")])
        )
        for name, benchmark in benchmarks.items()
    }
    return [Job(next(cases[job.case.benchmark.name]), job.series) for job in jobs]


def _declared(benchmark: Benchmark) -> dict[str, list[Any]]:
    """List each parameter with the values that it has in any case. One that only `checks` have is left out."""
    values: dict[str, list[Any]] = {}
    cases = benchmark.cases("full")
    names = {name for case in cases if case.params not in benchmark.checks for name in case.params}
    for case in cases:
        for name in (name for name in case.params if name in names):
            values.setdefault(name, []).append(case.params[name])
    return {**values, **{name: [] for name in benchmark.settable if name not in values}}


def _why_none_takes(settings: Settings, declared: Mapping[str, Mapping[str, Any]]) -> str:
    by_names: dict[str, list[str]] = {}
    for benchmark, names in declared.items():
        by_names.setdefault(", ".join(names) or "none", []).append(benchmark)
    unknown = [name for name in settings if not any(name in names for names in declared.values())]
    what = f"the parameter {' or '.join(map(repr, unknown))}" if unknown else f"all of {', '.join(settings)}"
    known = (f"\n  {', '.join(benchmarks)}: {names}" for names, benchmarks in by_names.items())
    return f"No chosen benchmark has {what}. They have:{''.join(known)}"


def _sweep(benchmark: Benchmark, declared: Mapping[str, Sequence[Any]], settings: Settings) -> list[Params]:
    axes = [[_parse(benchmark, name, text, declared[name]) for text in texts] for name, texts in settings.items()]
    return [dict(zip(settings, values, strict=True)) for values in itertools.product(*axes)]


def _parse(benchmark: Benchmark, name: str, text: str, declared: Sequence[Any]) -> Any:
    """Read a typed value, which must be of the kind that the benchmark's own are."""
    for known in declared:
        if str(known) == text:
            return known
    value, kinds, most = value_of(text), set(map(type, declared)), _limit(benchmark, name, declared)
    if not isinstance(most, int):
        value, fits, needed = text, text in most, _one_of(most, text)
    elif kinds == {int}:
        least = 1 if min(declared) > 0 else -most
        fits, needed = type(value) is int and least <= value <= most, f"a whole number from {least:,} to {most:,}"
    elif kinds in ({float}, {int, float}):
        fits, needed = type(value) in (int, float) and abs(value) < math.inf, "a number"
    elif kinds == {bool}:
        fits, needed = isinstance(value, bool), "True or False"
    elif kinds == {str}:
        return text
    else:
        fits, needed = not isinstance(value, float) or math.isfinite(value), "finite"
    if not fits:
        raise UserError(f"--set {name}={text}: for {benchmark.name}, {name} must be {needed}.")
    return value


def _one_of(choices: Sequence[str], text: str) -> str:
    if len(choices) <= MOST_LISTED:
        return f"one of {', '.join(choices)}"
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = (by_lower[name] for name in difflib.get_close_matches(text.lower(), by_lower, cutoff=0))
    return f"one of the {len(choices)} that `mxbench list` shows, such as {', '.join(nearest)}"


def _limit(benchmark: Benchmark, name: str, declared: Sequence[Any]) -> int | Sequence[str]:
    """Give the choices that a parameter has, or else its largest value."""
    if benchmark.finds_cases and set(map(type, declared)) == {str}:  # the framework has named all that there are
        return list(dict.fromkeys(declared))
    if (limit := benchmark.limit(name)) is not None:
        return limit
    return list(TOLERANCES) if name == "dtype" else LARGEST_NUMBER
