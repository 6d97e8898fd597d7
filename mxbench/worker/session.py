"""A worker's state, and the calls with which the command loads a framework and times the case that it has built."""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import inspect
import io
import math
import os
import platform
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Mapping

from ..core.benchmark import ANY_FRAMEWORK
from ..core.errors import Missing
from . import frameworks, reaching, unawaited
from .cache import CACHE, ColdCache
from .packages import Lender, load_package
from .places import Places
from .runner import Beginning, Earlier, Runner, Warm


@dataclass(frozen=True)
class Folders:
    """Where a worker finds what its own environment does not hold."""

    benchmarks: str
    models: str  # bench_models
    asv_runner: str  # if the environment lacks it
    pympler: str  # for mem_*, likewise
    places: Places = field(default_factory=Places)


@dataclass(frozen=True)
class Built:
    """What a case says of itself. bench_models.workload.Workload describes the fields."""

    trains: bool = False
    has_reference: bool = False
    has_check: bool = False
    has_inputs: bool = False
    gradients_need_float64: bool = False
    deterministic: bool = True
    dtype: str = ""
    note: str = ""
    work: Mapping[str, Mapping[str, float]] = field(default_factory=dict)  # "items", "flops" and "bytes", by step
    source: str = ""  # a digest of the files of bench_models that it uses
    sets_up_each_call: bool = False  # as an ordinary benchmark does


class Session:
    framework: frameworks.Framework
    folders: Folders
    workload: Any = None  # a bench_models.workload.Workload, as the commit under test defines it
    runner: Runner  # once a case is built
    next_call: Callable[[], object]  # from its setup until leaks.py makes it
    profiling: Any = None  # a profiling.Profiling
    tracer: Any = None  # a cupti.Tracer
    cold_cache: ColdCache | None = None
    device = "cpu"
    loaded_for, loaded_until = 0.0, 0.0  # seconds of warm steps with no long pause, and when the last step ended
    modes: object = None  # what `_modes` gave before the first case
    is_fit_to_fork = False  # this and the next are set by forking.py, in a parent that has imported a module
    random_state: Any = None  # of the module `random`, which a fork would seed anew

    def __init__(self) -> None:
        self.early: dict[str, list[dict[str, Any]]] = {}  # by step, what audit.py saw of its first calls

    @property
    def has_a_case(self) -> bool:
        return hasattr(self, "runner")

    @functools.cached_property
    def reference(self) -> dict[str, Any]:
        return self.workload.reference()

    def step(self, name: str) -> Callable[[], Mapping[str, Any]]:
        function = getattr(self.workload, name)
        if function is None:
            raise Missing("this workload has no backward pass")
        return function

    def close(self) -> None:
        if self.has_a_case:
            with contextlib.suppress(Exception):
                self.framework.drain()  # a pending Python operator would hang the exit
            self.runner.close()
        if self.tracer:
            self.tracer.close()


def preload(session: Session, framework: str) -> None:
    """Import in a parent what all its workers would import. Every `Steps` needs NumPy, if only for the audit."""
    frameworks.load(framework)
    if framework != ANY_FRAMEWORK:
        importlib.import_module(f"{__package__}.audit")


def probe(session: Session, framework: str, device: str) -> dict[str, str]:
    session.device = device
    facts = frameworks.load(framework).probe(device)
    numpy = {"numpy": sys.modules["numpy"].__version__} if "numpy" in sys.modules else {}
    return {**facts, "python": platform.python_version(), **numpy}


def load(session: Session, framework: str, device: str, folders: Folders) -> None:
    """Import the framework, and make the folders' packages importable."""
    session.framework, session.device, session.folders = frameworks.load(framework), device, folders
    session.cold_cache = ColdCache() if device == "gpu" and os.environ.get(CACHE) == "cold" else None
    sys.meta_path.append(Lender({"asv_runner": folders.asv_runner, "pympler": folders.pympler}))
    if not Path(folders.models, "__init__.py").exists():
        raise Missing("this commit has no bench_models")
    load_package("bench_models", Path(folders.models))
    if folders.places.tree:
        folders.places.enter()
        reaching.watch()


def _modes(session: Session) -> object:
    """Read what a case could change for all that come after it."""
    return dict(os.environ), os.getcwd(), session.framework.modes()  # noqa: PTH109


def begin_sharing(session: Session) -> None:
    session.modes = _modes(session)
    session.framework.open_device(session.device)


def unload(session: Session) -> bool:
    """Drop the case and give its memory back. Returns whether the process is fit for another."""
    if session.workload.close or _modes(session) != session.modes:
        return False
    session.framework.drain()
    session.workload, session.early = None, {}
    del session.runner
    vars(session).pop("reference", None)
    gc.collect()
    session.framework.release(session.device)
    return True


def begin(session: Session, step: str, earlier: Earlier | None = None, takes_turns: bool = False) -> Beginning:
    """Make the case's first calls."""
    beginning = session.runner.begin(step, earlier, takes_turns)
    unawaited.check()
    buffer_output()
    return beginning


def warm_up(session: Session, step: str, earlier: Earlier | None = None) -> Warm:
    return session.runner.warm_up(step, earlier)


def sample(session: Session, step: str, number: int = 1, count: int = 1, within: float = math.inf) -> list[float]:
    """Take `count` timings, each the mean seconds of `number` steps. Stop early once `within` seconds are over."""
    timings = session.runner.time(step, number, count, within)
    unawaited.check()
    buffer_output()
    return timings


def tear_down(session: Session) -> None:
    session.runner.tear_down()


def buffer_output() -> None:
    """Buffer standard output from now on, since writing each printed line at once would add to the time."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.closed and not sys.stdout.isatty():
        sys.stdout.reconfigure(line_buffering=False)


def queueing_share(session: Session, step: str, count: int) -> float | None:
    return session.runner.queueing_share(step, count)


def imported_files(session: Session) -> dict[str, str]:
    """List the file of each module that the case has imported."""
    files = {
        name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if inspect.ismodule(module)
    }
    elsewhere = session.runner.imported_elsewhere() if session.has_a_case else {}
    return {**{name: file for name, file in files.items() if isinstance(file, str)}, **elsewhere}
