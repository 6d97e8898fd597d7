"""Having asv's own commands read stored results under the names that are fit to publish."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from asv import results
from asv.benchmarks import Benchmarks
from asv.commands import compare, show
from asv.config import Config

from ..core.privacy import with_public_names
from ..store.private_values import Environments, name_at, printable_entry, shown_name
from ..subject.public_names import Description, as_published


def install() -> None:
    results.Results.load = staticmethod(_with_public_names(results.Results.load))
    Benchmarks.__init__ = _with_clean_entries(Benchmarks.__init__)
    for command in (compare, show):
        command.get_environments = _by_public_name(command.get_environments)


def _with_public_names(load: Callable[..., results.Results]) -> Callable[..., results.Results]:
    environments = functools.cache(Environments)

    def load_publicly(path: str, machine_name: str | None = None) -> results.Results:
        file = Path(path)
        if not file.exists():  # `asv continuous` asks for a file by the public name
            commit, _, name = file.stem.partition("-")
            path = str(file.parent / results.get_filename("", commit, name_at(file.parent, commit, name)))
        loaded = load(path, machine_name)
        loaded._env_name = environments(file.parent).name(loaded.env_name)
        loaded._benchmark_params = with_public_names(loaded._benchmark_params, shown_name)
        return loaded

    return load_publicly


def _with_clean_entries(initialise: Callable[..., None]) -> Callable[..., None]:
    def initialise_cleanly(self: Benchmarks, conf: Config, benchmarks: Iterable[Any], regex: Any = None) -> None:
        initialise(self, conf, list(map(printable_entry, benchmarks)), regex)

    return initialise_cleanly


def _by_public_name(get_environments: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap the function with which `compare` and `show` turn -E into names."""

    def named(conf: Config, *positional: Any, **more: Any) -> Iterator[Description]:
        for each in get_environments(conf, *positional, **more):
            yield as_published(Description(each.name, each.requirements, each.env_vars), conf)

    return named
