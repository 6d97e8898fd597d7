"""Building and running a case of a `Steps`."""

from __future__ import annotations

import functools
import hashlib
import importlib
import math
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any, Callable

from ..core.benchmark import Benchmark, ClassBenchmark, ModuleBenchmark
from ..core.case_names import Params
from ..core.errors import Missing, Skipped
from ..core.metric import STEPS
from ..suite import PassesParametersOn, Steps, Suite, arguments_of
from . import random_states, timing, unawaited
from .importing import importing_benchmarks, importing_workloads
from .packages import load_package
from .runner import Beginning, Earlier, Runner, Span, Warm
from .session import Built, Session

CLOCKS_FALL_SECONDS = 0.5  # after a pause this long, a card is taken to have lowered its clocks


class StepsRunner(Runner):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._latest: dict[str, float] = {}  # by step, the seconds of its last timing

    def _timer(self, step: str) -> timing.Timer:
        plain, cache = timing.timer(self._session.step(step), self._session.framework), self._session.cold_cache
        return timing.timer_with_a_preparation(plain, cache.overwrite) if cache and cache.is_on else plain

    def begin(self, step: str, earlier: Earlier | None, takes_turns: bool) -> Beginning:
        return Beginning(cold_start=self.take_steps(step, 1))

    def warm_up(self, step: str, earlier: Earlier | None) -> Warm:
        """Step until the time has settled. A long step that has just been as fast as earlier is warm already."""
        session, known = self._session, earlier.first if earlier else 0
        if time.monotonic() - session.loaded_until > CLOCKS_FALL_SECONDS:
            session.loaded_for = 0
        for_clocks = timing.CLOCKS_SECONDS - session.loaded_for if session.device == "gpu" else 0
        if for_clocks <= 0 and timing.WARM_UP_SECONDS <= self._latest.get(step, 0) <= known * (1 + timing.SETTLED):
            return Warm(self._latest[step], number=1)
        at_least = max(timing.WARM_UP_SECONDS, for_clocks)
        seconds, has_settled = timing.warm_up(self._timer(step), at_least, known)
        session.loaded_for, session.loaded_until = session.loaded_for + at_least, time.monotonic()
        return Warm(seconds, timing.steps_in_a_sample(seconds), has_settled)

    def time(self, step: str, number: int, count: int, within: float) -> list[float]:
        session, started = self._session, time.monotonic()
        timings = timing.several(self._timer(step), number, count, within)
        if started - session.loaded_until > CLOCKS_FALL_SECONDS:
            session.loaded_for = 0
        if step in self._latest:  # a first step is mostly the host's work
            session.loaded_for += time.monotonic() - started
        session.loaded_until, self._latest[step] = time.monotonic(), timings[-1]
        return timings

    def span_of_a_step(self, step: str) -> Span:
        start = time.perf_counter()
        return Span(start, start + self.take_steps(step, 1))

    def next_call(self, step: str) -> Callable[[], object]:
        session = self._session
        if session.cold_cache:
            session.cold_cache.overwrite()
        session.loaded_until = time.monotonic()
        return functools.partial(timing.timer(session.step(step), session.framework), 1)

    def take_steps(self, step: str, number: int) -> float:
        return self.time(step, number, 1, math.inf)[0]

    def queueing_share(self, step: str, count: int) -> float | None:
        """Take the median of `count` further steps, so that no timed one pays for the second clock."""
        session = self._session
        if (clock := session.framework.queueing_clock()) is None:
            return None
        function = session.step(step)
        return statistics.median(timing.queueing_share(function, session.framework, clock) for _ in range(count))

    def close(self) -> None:
        if self._session.workload.close:
            self._session.workload.close()


def build(session: Session, benchmark: Benchmark, params: Params) -> Built:
    """Import a benchmark, and build its case with these parameters."""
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
    session.workload, session.runner = workload, StepsRunner(session)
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
    """Hash the files of bench_models that are imported. A change between equal digests did not come from them."""
    modules = sorted((name, m.__file__) for name, m in sys.modules.items() if name.startswith("bench_models"))
    return hashlib.sha256(b"".join(Path(file).read_bytes() for _, file in modules if file)).hexdigest()[:8]
