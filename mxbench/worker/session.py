"""A worker's one case: loading it, building it and timing it."""

from __future__ import annotations

import contextlib
import functools
import gc
import hashlib
import importlib
import inspect
import io
import os
import platform
import re
import statistics
import sys
import time
import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

from ..core.benchmark import STEPS, Benchmark, ClassBenchmark, ModuleBenchmark, Params
from ..core.errors import Missing, Skipped
from ..suite import PassesParametersOn, Steps, Suite, arguments_of
from . import frameworks, random_states, reaching, timing, unawaited
from .packages import Lender, load_package
from .places import Places

WARM_UP_SECONDS = 0.02
CLOCKS_SECONDS = 0.2  # a card needs this long under load to raise its clocks
CLOCKS_FALL_SECONDS = 0.5  # and after a pause this long, it is taken to have lowered them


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


@dataclass(frozen=True)
class Warm:
    seconds: float
    settled: bool


class Session:
    framework: frameworks.Framework
    folders: Folders
    workload: Any = None  # a bench_models.workload.Workload, as the commit under test defines it
    ordinary: Any = None  # or else an ordinary.Ordinary
    next_call: Callable[[], object]  # of that, from its setup until leaks.py makes it
    profiling: Any = None  # a profiling.Profiling
    device = "cpu"
    loaded_for, loaded_until = 0.0, 0.0  # seconds of warm steps with no long pause, and when the last step ended
    modes: object = None  # what `_modes` gave before the first case
    is_fit_to_fork = False  # this and the next are set by forking.py, in a parent that has imported a module
    random_state: Any = None  # of the module `random`, which a fork would seed anew

    def __init__(self) -> None:
        self.early: dict[str, list[dict[str, Any]]] = {}  # by step, what audit.py saw of its first calls
        self.latest: dict[str, float] = {}  # by step, the seconds of its last sample

    @functools.cached_property
    def reference(self) -> dict[str, Any]:
        return self.workload.reference()

    def step(self, name: str) -> Callable[[], Mapping[str, Any]]:
        function = getattr(self.workload, name)
        if function is None:
            raise Missing("this workload has no backward pass")
        return function

    def timer(self, step: str) -> timing.Timer:
        return self.ordinary.time_calls if self.ordinary else timing.timer(self.step(step), self.framework)

    def close(self) -> None:
        if built := self.workload or self.ordinary:
            with contextlib.suppress(Exception):
                self.framework.drain()  # a pending Python operator would hang the exit
            if built.close:
                built.close()


def preload(session: Session, framework: str) -> None:
    frameworks.load(framework)


def probe(session: Session, framework: str, device: str) -> dict[str, str]:
    session.device = device
    facts = frameworks.load(framework).probe(device)
    numpy = {"numpy": sys.modules["numpy"].__version__} if "numpy" in sys.modules else {}
    return {**facts, "python": platform.python_version(), **numpy}


def load(session: Session, framework: str, device: str, folders: Folders) -> None:
    """Import the framework, and make the folders' packages importable."""
    session.framework, session.device, session.folders = frameworks.load(framework), device, folders
    sys.meta_path.append(Lender({"asv_runner": folders.asv_runner, "pympler": folders.pympler}))
    if not Path(folders.models, "__init__.py").exists():
        raise Missing("this commit has no bench_models")
    load_package("bench_models", Path(folders.models))
    if folders.places.tree:
        folders.places.enter()
        reaching.watch()


def _modes(session: Session) -> object:
    """What a case could change for all that come after it."""
    return dict(os.environ), os.getcwd(), session.framework.modes()  # noqa: PTH109


def begin_sharing(session: Session) -> None:
    session.modes = _modes(session)
    session.framework.open_device(session.device)


def unload(session: Session) -> bool:
    """Drop the case and give its memory back. Returns whether the process is fit for another."""
    if session.workload.close or _modes(session) != session.modes:
        return False
    session.framework.drain()
    session.workload, session.early, session.latest = None, {}, {}
    vars(session).pop("reference", None)
    gc.collect()
    session.framework.release(session.device)
    return True


def build(session: Session, benchmark: Benchmark, params: Params) -> Built:
    random_states.seed_if_asked()  # for what the benchmark's module draws as it is imported
    steps = steps_of(session, benchmark)
    random_states.seed_if_asked()  # for a framework that the module has loaded
    places = session.folders.places
    if isinstance(benchmark, ModuleBenchmark):
        params = {name: value for name, value in params.items() if name not in benchmark.labels}
    return build_steps(session, steps, places.own(arguments_of(steps, params, places.shown)))


def steps_of(session: Session, benchmark: Benchmark) -> Steps:
    """Make an object of the class that a benchmark describes."""
    if isinstance(benchmark, ModuleBenchmark):
        return Suite(
            benchmark.name, benchmark.version, [], workload=benchmark.workload, arguments=benchmark.arguments
        )()
    assert isinstance(benchmark, ClassBenchmark)
    with importing_benchmarks():
        folder = Path(session.folders.benchmarks)
        load_package(folder.name, folder)
        declared = getattr(importlib.import_module(benchmark.module), benchmark.attribute)
    return declared()


@contextlib.contextmanager
def importing_benchmarks() -> Iterator[None]:
    """They come from the working tree, and may import what an old commit does not have yet."""
    try:
        yield
    except ImportError as error:
        raise Missing(f"the benchmark does not import at this commit: {_without_its_path(error)}") from error


@contextlib.contextmanager
def importing_workloads() -> Iterator[None]:
    """Treat a module of bench_models that the commit lacks as missing, unless another of them has asked for it."""
    try:
        yield
    except ImportError as error:
        importers = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
        if not _is_a_workloads(error.name or "") or any(map(_is_a_workloads, importers)):
            raise
        if isinstance(error, ModuleNotFoundError):
            raise Missing(f"this commit has no {error.name}") from error
        raise Missing(f"the workload does not import at this commit: {_without_its_path(error)}") from error


def _is_a_workloads(module: str) -> bool:
    return module.partition(".")[0] == "bench_models"


def _without_its_path(error: ImportError) -> str:
    """Give the message without the module's path, which may be private."""
    return re.sub(r" \(/.*\)$", "", str(error))


def build_steps(session: Session, steps: Steps, params: Params) -> Built:
    steps.device = session.device
    try:
        with importing_workloads():
            workload = steps.build(**params)
    except NotImplementedError as error:
        raise Skipped(str(error) or "the benchmark skips it") from error
    except TypeError as error:
        unknown = re.search(r"(build|__init__)\(\) got an unexpected keyword argument '(\w+)'", str(error))
        if unknown and unknown[2] in {**params, **(steps.arguments if isinstance(steps, PassesParametersOn) else {})}:
            raise Missing(f"this commit's {steps.name} takes no {unknown[2]!r}") from error
        raise
    if not hasattr(workload, "forward_backward"):
        raise TypeError(f"build must return a Workload, and not {type(workload).__name__}")
    if not hasattr(workload, "check"):
        raise Missing("this commit's bench_models is older than mxbench 1.0.0")
    session.workload = workload
    session.framework.drain()
    unawaited.watch()
    return Built(
        trains=workload.forward_backward is not None,
        has_reference=workload.reference is not None,
        has_check=workload.check is not None,
        has_inputs=workload.inputs is not None,
        gradients_need_float64=bool(workload.gradients_need_float64),
        deterministic=bool(workload.deterministic),
        dtype=str(workload.dtype),
        note=str(workload.note),
        work={step: _work(workload, step) for step in STEPS},
        source=_source(),
    )


def _work(workload: Any, step: str) -> dict[str, float]:
    fields = {"items": "items", "flops": f"{step}_flops", "bytes": f"{step}_bytes"}
    return {what: float(getattr(workload, name)) for what, name in fields.items() if getattr(workload, name)}


def _source() -> str:
    """A change in time between two commits with the same digest did not come from bench_models."""
    modules = sorted((name, m.__file__) for name, m in sys.modules.items() if name.startswith("bench_models"))
    return hashlib.sha256(b"".join(Path(file).read_bytes() for _, file in modules if file)).hexdigest()[:8]


def warm_up(session: Session, step: str, known: float = 0) -> Warm:
    """`known` is the time at which the step settled in an earlier process. A long step that has just been as fast is
    warm already."""
    if time.monotonic() - session.loaded_until > CLOCKS_FALL_SECONDS:
        session.loaded_for = 0
    for_clocks = CLOCKS_SECONDS - session.loaded_for if session.device == "gpu" else 0
    if for_clocks <= 0 and WARM_UP_SECONDS <= session.latest.get(step, 0) <= known * (1 + timing.SETTLED):
        return Warm(session.latest[step], settled=True)
    at_least = max(WARM_UP_SECONDS, for_clocks)
    warm = Warm(*timing.warm_up(session.timer(step), at_least, known))
    session.loaded_for, session.loaded_until = session.loaded_for + at_least, time.monotonic()
    return warm


def sample(session: Session, step: str, number: int = 1, count: int = 1) -> list[float]:
    """`count` samples, each the mean seconds of `number` steps."""
    time_steps, started = session.timer(step), time.monotonic()
    samples = [time_steps(number) for _ in range(count)]
    unawaited.check()
    buffer_output()
    if started - session.loaded_until > CLOCKS_FALL_SECONDS:
        session.loaded_for = 0
    if step in session.latest:  # a first step is mostly the host's work
        session.loaded_for += time.monotonic() - started
    session.loaded_until = time.monotonic()
    if samples:
        session.latest[step] = samples[-1]
    return samples


def buffer_output() -> None:
    """Buffer standard output from now on, since writing each printed line at once would add to the time."""
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.closed and not sys.stdout.isatty():
        sys.stdout.reconfigure(line_buffering=False)


def queueing_share(session: Session, step: str, count: int) -> float | None:
    """The median of `count` further steps, so that no timed one pays for the second clock."""
    clock = session.framework.queueing_clock(session.device)
    if clock is None:
        return None
    return statistics.median(timing.queueing_share(session.step(step), session.framework, clock) for _ in range(count))


def imported_files(session: Session) -> dict[str, str]:
    """By module."""
    files = {
        name: vars(module).get("__file__") for name, module in list(sys.modules.items()) if inspect.ismodule(module)
    }
    elsewhere = session.ordinary.imported_elsewhere() if session.ordinary else {}
    return {**{name: file for name, file in files.items() if isinstance(file, str)}, **elsewhere}
