"""--set: the chosen cases again, with other values for some parameters."""

import difflib
import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..core import console
from ..core.benchmark import Benchmark, Case, Job, OrdinaryBenchmark, Params, told_apart, value_of
from ..core.errors import UserError
from ..worker.differences import TOLERANCES

Settings = Mapping[str, Sequence[str]]  # each parameter's values, as they were typed

MOST_CASES = 1000
MOST_LISTED = 20
LARGEST_NUMBER = 2**31 - 1  # MXNet's arrays have no longer side


def one_offs(suites: Sequence[Benchmark], jobs: Sequence[Job], settings: Settings) -> list[Job]:
    """Every combination of the values, on each job's case. Suites that lack one of the parameters are left out."""
    chosen = {job.case.suite.name for job in jobs}
    declared = {suite.name: _declared(suite) for suite in suites if suite.name in chosen}
    able = {
        suite.name: suite for suite in suites if suite.name in chosen and settings.keys() <= declared[suite.name].keys()
    }
    if not able:
        raise UserError(_why_none_takes(settings, declared))
    if math.prod(map(len, settings.values())) > MOST_CASES:
        raise UserError(f"--set makes more than {MOST_CASES:,} cases. Give it fewer values.")
    sweeps = {name: _sweep(suite, declared[name], settings) for name, suite in able.items()}
    found: dict[tuple[str, str], Job] = {}
    for job in jobs:
        for values in sweeps.get(job.case.suite.name, ()):
            case = _changed(able[job.case.suite.name], job.case, values)
            key = case.suite.name, repr(case.reprs or case.params)
            wanted = {*job.series, *(found[key].series if key in found else ())}
            found[key] = Job(case, [series for series in case.suite.series if series in wanted])
        if len(found) > MOST_CASES:
            raise UserError(f"--set makes more than {MOST_CASES:,} cases. Give it fewer values, or choose with -b.")
    if left_out := [name for name in declared if name not in able]:
        console.warn(f"Left out, since they lack a parameter that --set names: {', '.join(left_out)}.")
    if not any(job.series for job in found.values()):
        raise UserError("The cases that --set makes have no backward pass, and -b chooses nothing else.")
    return _named([job for job in found.values() if job.series], able)


def _named(jobs: Sequence[Job], suites: Mapping[str, Benchmark]) -> list[Job]:
    """Name the new cases apart from each other and from those that their benchmarks declare."""
    cases = {
        name: iter(told_apart([*(job.case for job in jobs if job.case.suite.name == name), *suite.cases("full")]))
        for name, suite in suites.items()
    }
    return [Job(next(cases[job.case.suite.name]), job.series) for job in jobs]


def _declared(suite: Benchmark) -> dict[str, list[Any]]:
    """Each parameter, with the values that it has in any case. One that only `checks` have is not for the user."""
    values: dict[str, list[Any]] = {}
    cases = suite.cases("full")
    names = {name for case in cases if case.params not in suite.checks for name in case.params}
    for case in cases:
        for name in (name for name in case.params if name in names):
            values.setdefault(name, []).append(case.params[name])
    return {**values, **{name: [] for name in suite.settable if name not in values}}


def _why_none_takes(settings: Settings, declared: Mapping[str, Mapping[str, Any]]) -> str:
    by_names: dict[str, list[str]] = {}
    for suite, names in declared.items():
        by_names.setdefault(", ".join(names) or "none", []).append(suite)
    unknown = [name for name in settings if not any(name in names for names in declared.values())]
    what = f"the parameter {' or '.join(map(repr, unknown))}" if unknown else f"all of {', '.join(settings)}"
    known = (f"\n  {', '.join(suites)}: {names}" for names, suites in by_names.items())
    return f"No chosen benchmark has {what}. They have:{''.join(known)}"


def _sweep(suite: Benchmark, declared: Mapping[str, Sequence[Any]], settings: Settings) -> list[Params]:
    axes = [[_parse(suite, name, text, declared[name]) for text in texts] for name, texts in settings.items()]
    return [dict(zip(settings, values, strict=True)) for values in itertools.product(*axes)]


def _parse(suite: Benchmark, name: str, text: str, declared: Sequence[Any]) -> Any:
    """A value must be of the kind that the benchmark's own are."""
    for known in declared:
        if str(known) == text:
            return known
    value, kinds, most = value_of(text), set(map(type, declared)), _limit(suite, name, declared)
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
        raise UserError(f"--set {name}={text}: for {suite.name}, {name} must be {needed}.")
    return value


def _one_of(choices: Sequence[str], text: str) -> str:
    if len(choices) <= MOST_LISTED:
        return f"one of {', '.join(choices)}"
    by_lower = {choice.lower(): choice for choice in choices}
    nearest = (by_lower[name] for name in difflib.get_close_matches(text.lower(), by_lower, cutoff=0))
    return f"one of the {len(choices)} that `mxbench list` shows, such as {', '.join(nearest)}"


def _axis(suite: OrdinaryBenchmark, name: str) -> Sequence[str]:
    return suite.entry["params"][suite.entry["param_names"].index(name)]


def _limit(suite: Benchmark, name: str, declared: Sequence[Any]) -> int | Sequence[str]:
    """As in `Benchmark.limits`. An ordinary benchmark's values may be objects, of which no other can be typed."""
    if isinstance(suite, OrdinaryBenchmark):
        holds_objects = any(value_of(text) == text for text in _axis(suite, name))
        return list(dict.fromkeys(map(str, declared))) if holds_objects else LARGEST_NUMBER
    if suite.finds_cases and set(map(type, declared)) == {str}:  # the framework has named all that there are
        return list(dict.fromkeys(declared))
    return suite.limits.get(name, list(TOLERANCES) if name == "dtype" else LARGEST_NUMBER)


def _changed(suite: Benchmark, case: Case, values: Params) -> Case:
    params = {**case.params, **values}
    if not isinstance(suite, OrdinaryBenchmark):
        return replace(suite.case(params), is_one_off=True)
    reprs = tuple(
        next((text for text in _axis(suite, name) if repr(value_of(text)) == repr(value)), repr(value))
        if name in values
        else own
        for (name, value), own in zip(params.items(), case.axes, strict=True)
    )
    return Case(suite, params, reprs, is_one_off=True)
