"""Giving what a benchmark declares names that are fit to publish, before anything stores or shows it."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any

from ..core.benchmark import Benchmark, OrdinaryBenchmark, Params, first_distinct
from ..core.parameters import Masked
from ..core.privacy import public_name, with_public_names
from ..store.private_values import public_entry

CASE_LISTS = ("small", "full", "checks", "forward_only")


def masked(benchmark: Benchmark, environ: Mapping[str, str]) -> Benchmark:
    """Replace each parameter's values that hold a secret or a path. `environ` has the variables of its workers."""
    public = functools.cache(functools.partial(public_name, environ=environ))
    if isinstance(benchmark, OrdinaryBenchmark):
        axes = [list(_masks(axis, public).values()) for axis in benchmark.entry["params"]]
        return replace(benchmark, entry={**public_entry(benchmark.entry, public), "params": axes})
    cases = [case for name in CASE_LISTS for case in getattr(benchmark, name)]
    names = {name for case in cases for name in case}
    masks = {name: _masks((case[name] for case in cases if name in case), public) for name in names}

    def masked_case(case: Params) -> Params:
        return {name: masks[name][_identity(value)] for name, value in case.items()}

    lists: dict[str, Any] = {name: [masked_case(case) for case in getattr(benchmark, name)] for name in CASE_LISTS}
    return replace(benchmark, limits=with_public_names(dict(benchmark.limits), public), **lists)


def _masks(values: Iterable[Any], public: Callable[[str], str]) -> dict[tuple[type, str], Any]:
    """Map each value of one parameter to itself, or to a mask. No two masks read alike."""
    found = {_identity(value): value for value in values}
    private = {key: value for key, value in found.items() if public(str(value)) != str(value)}
    names = first_distinct([[public(str(value))] for value in private.values()])
    for (key, value), name in zip(private.items(), names, strict=True):
        found[key] = mask = Masked(name)
        mask.original = value
    return found


def _identity(value: Any) -> tuple[type, str]:
    return type(value), repr(value)
