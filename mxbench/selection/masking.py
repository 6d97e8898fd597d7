"""Giving what a benchmark declares names that are fit to publish, before anything stores or shows it."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from ..core.benchmark import Benchmark
from ..core.case_names import first_distinct
from ..core.parameters import Masked
from ..core.privacy import public_name, with_public_names


def masked(benchmark: Benchmark, environ: Mapping[str, str]) -> Benchmark:
    """Replace each parameter's values that hold a secret or a path. `environ` has the variables of its workers."""
    public = functools.cache(functools.partial(public_name, environ=environ))
    return benchmark.masked(functools.partial(_masks, public), functools.partial(with_public_names, convert=public))


def _masks(public: Callable[[str], str], values: Sequence[Any]) -> list[Any]:
    """Give each value of one parameter as it is, or a mask in its place. No two masks read alike."""
    found = {_identity(value): value for value in values}
    private = {key: value for key, value in found.items() if public(str(value)) != str(value)}
    names = first_distinct([[public(str(value))] for value in private.values()])
    for (key, value), name in zip(private.items(), names, strict=True):
        found[key] = mask = Masked(name)
        mask.original = value
    return [found[_identity(value)] for value in values]


def _identity(value: Any) -> tuple[type, str]:
    return type(value), repr(value)
