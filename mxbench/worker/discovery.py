"""Finding the benchmarks in a folder: asv's own discovery, and our `Steps` beside it."""

from __future__ import annotations

import inspect
import json
import traceback
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

from ..core.benchmark import Benchmark, Case, FoundCases
from ..core.direction import declared_direction
from ..core.errors import BadInput
from ..core.ordinary_benchmark import OrdinaryBenchmark
from ..core.parameters import asv_names
from ..suite import PassesParametersOn, Steps, arguments_of, found_cases
from .faults import summary
from .importing import importing_benchmarks, importing_workloads
from .ordinary import benchmarks_that_load
from .session import Folders, Session, load
from .steps import steps_of

OWN_METHODS = Steps.time_forward, Steps.time_forward_backward, Steps.track_gpu_memory


def discover(session: Session, skips_broken: bool = False) -> list[Benchmark]:
    """List the folder's benchmarks. With `skips_broken`, a module that does not import has none."""
    from asv_runner._aux import update_sys_path
    from asv_runner.discovery import disc_benchmarks, disc_modules

    root = session.folders.benchmarks
    update_sys_path(root)
    try:
        modules = disc_modules(Path(root).name, skips_broken)
        declared = {id(value): found for module in modules for value, found in _declared(module)}
        listed = benchmarks_that_load(root) if skips_broken else disc_benchmarks(root)
        ordinary = [found for found in listed if getattr(found.func, "__func__", 0) not in OWN_METHODS]
        by_name = {each.name: _described(each) for each in ordinary}
    except Exception as error:
        files = [frame.filename for frame in traceback.extract_tb(error.__traceback__) if root in frame.filename]
        where = files[-1] if files else getattr(error, "filename", root)
        where = session.folders.places.shown(where)
        raise BadInput(f"{where} does not import: {type(error).__name__}: {summary(error)}") from error
    return [_with_the_users_paths(session, each) for each in (*declared.values(), *by_name.values())]


def _with_the_users_paths(session: Session, benchmark: Benchmark) -> Benchmark:
    """Name a case whose parameter is a path by the working tree's file, and not by the side's copy of it."""
    return replace(benchmark, **session.folders.places.shown(vars(benchmark)))


def find_cases(session: Session, benchmark: Benchmark) -> FoundCases:
    with importing_workloads():
        return found_cases(steps_of(session, benchmark))


def least_values(session: Session, cases: list[Case]) -> list[float]:
    classes = [steps_of(session, case.benchmark) for case in cases]
    return [steps.least_values(arguments_of(steps, case.params)) for steps, case in zip(classes, cases)]


def preload(session: Session, framework: str, device: str, folders: Folders) -> None:
    load(session, framework, device, folders)
    with importing_benchmarks():
        discover(session)


def _declared(module: ModuleType) -> list[tuple[object, Benchmark]]:
    found: list[tuple[object, Benchmark]] = []
    for name, value in vars(module).items() if not module.__name__.rpartition(".")[2].startswith("_") else ():
        is_steps = inspect.isclass(value) and issubclass(value, Steps) and not inspect.isabstract(value)
        if is_steps and (name[0] != "_" or issubclass(value, PassesParametersOn)):
            found.append((value, value._describe(module.__name__, name)))
    return found


def _described(benchmark: Any) -> OrdinaryBenchmark:
    module = next(filter(inspect.ismodule, benchmark._attr_sources), None)
    is_timed = hasattr(benchmark, "benchmark_timing")
    return OrdinaryBenchmark.of(_entry(benchmark), is_timed, module.__name__ if module else "")


def _entry(benchmark: Any) -> dict[str, Any]:
    """Describe a benchmark as asv_runner.discovery.list_benchmarks writes it."""
    plain = (str, int, float, list, dict, bool)
    entry = {key: value for key, value in vars(benchmark).items() if isinstance(value, plain) and key[0] != "_"}
    entry["params"] = asv_names(benchmark)
    declared = declared_direction(benchmark.name, benchmark._attr_sources, benchmark.type == "track")
    if declared is not None:
        entry["higher_is_better"] = declared
    # A suite may have long used the name for something else, such as a list of playing cards.
    sources = [source for source in benchmark._attr_sources if not inspect.ismodule(source)]
    cards = next((source.cards for source in sources if hasattr(source, "cards")), None)
    if isinstance(cards, (int, float, str)):
        entry["cards"] = cards
    return json.loads(json.dumps(entry, skipkeys=True, default=repr))
