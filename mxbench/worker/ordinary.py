"""Running an ordinary asv benchmark through asv_runner's own objects, with a clock that waits for the device."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import importlib
import itertools
import math
import numbers
import os
import pickle
import random
import statistics
import tempfile
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Iterator, Mapping, Sequence

from ..core.benchmark import Case
from ..core.errors import Missing, Skipped
from ..core.parameters import asv_names, portable, unmasked
from . import timeraw, unawaited
from .cache import ColdCache
from .frameworks import loaded
from .frameworks.waiting import waiting_clock
from .importing import importing_benchmarks
from .procfs import memory_status
from .runner import Beginning, Earlier, Repeat, Runner, Span, Warm
from .session import Built, Session, buffer_output
from .timing import CLOCKS_SECONDS

CACHE_FILE = "cache.pickle"  # asv's name for it, in the folder where setup_cache ran
PACING = ("warmup_time", "repeat", "sample_time")  # with which a benchmark says how it is to be sampled
OVERRIDDEN = (*PACING, "number", "min_run_count")
ASV_WARM_UP_SECONDS = 0.1
SHORT_WARM_UP_SECONDS = 0.02  # which is enough if the call is by then as fast as in the case's fastest process so far
AS_FAST = 1.1
MANY = 10**6  # timings, where only the time limits them


class OrdinaryRunner(Runner):
    def __init__(self, benchmark: Any, is_on_a_card: bool, cold_cache: ColdCache | None) -> None:
        unawaited.refuse_lazy([benchmark.func, *benchmark._setups, *benchmark._teardowns])
        self._benchmark, self._is_on_a_card, self._is_set_up = benchmark, is_on_a_card, True
        self._overwrite_cache = cold_cache.overwrite if cold_cache else lambda: None
        self._report = tempfile.TemporaryFile()  # noqa: SIM115
        unawaited.watch()
        with _skipping():
            if benchmark.do_setup():
                raise Skipped("the benchmark skips it")
        loaded.drain()
        self._is_timed = hasattr(benchmark, "benchmark_timing")
        self._is_raw = self._is_timed and not hasattr(benchmark, "timer")
        self._is_paced = any(hasattr(source, name) for source in benchmark._attr_sources for name in PACING)
        self._attributes = {name: getattr(benchmark, name) for name in OVERRIDDEN if self._is_timed}
        if cold_cache and self._is_raw:
            raise Skipped("a timeraw_* runs in interpreters of its own, so the cache cannot be overwritten for it")
        if cold_cache and self._is_timed:
            self._attributes["number"] = 1  # the cache is overwritten between timings
        # The calls in a sample, or 0 where the caller may choose. Whether a setup must come before each call depends
        # on the release of asv_runner, and the warm-up shows it.
        self._number = self._attributes.get("number") or (1 if benchmark._setups else 0)
        self._has_the_wall_clock = getattr(benchmark, "timer", None) is perf_counter
        self._readings: list[float] | None = None  # of that clock, once a span has been asked for
        if self._is_raw:
            benchmark.func = timeraw.with_a_waiting_clock(benchmark.func, self._report.fileno())
        elif self._is_timed:
            self._wait_with(benchmark.timer)
        else:
            benchmark.func = _waiting(benchmark.func)

    def _wait_with(self, clock: Callable[[], float]) -> None:
        """Give the benchmark a clock that waits for the device."""
        begun = itertools.count(1)

        def prepare() -> None:
            if next(begun) == 2:
                buffer_output()
            self._overwrite_cache()

        timer = waiting_clock(clock, prepare)
        # asv reads its attributes anew after each setup, from the first source that has them.
        self._benchmark._attr_sources.insert(0, type("Clock", (), {"timer": staticmethod(timer)}))
        self._benchmark.timer = timer

    def _run(self, **attributes: Any) -> Warm:
        """Do all that asv does in one process. `attributes` replace the benchmark's own for this once."""
        vars(self._benchmark).update(self._attributes, **attributes)
        if not self._is_timed:
            self._overwrite_cache()
        with _skipping():
            result = self._benchmark.do_run()
        unawaited.check()
        if isinstance(result, dict) and {"samples", "number"} <= result.keys():
            timings = [_number(sample) for sample in result["samples"]]
            return Warm(_readable(timings[-1]), int(result["number"] or 1), timings=timings, is_complete=True)
        in_files = memory_status(os.getpid())["RssFile"]
        return Warm(0, 1, timings=[_number(result)], is_complete=True, is_one_number=True, file_bytes=in_files)

    def begin(self, step: str, earlier: Earlier | None, takes_turns: bool) -> Beginning:
        """Warm up as asv does. A benchmark that says how it is sampled gets asv's whole loop, if it has no turns."""
        if not self._is_timed:
            return Beginning(warm=self._run())
        if self._is_paced and not takes_turns:
            return Beginning(warm=self._run(number=self._own_number(earlier)))
        return Beginning(warm=self.warm_up(step, earlier))

    def warm_up(self, step: str, earlier: Earlier | None) -> Warm:
        if not self._is_timed:
            return self._run()
        if earlier and not (self._is_paced or self._is_on_a_card):  # a card needs all of it, for its clocks
            self._fix_the_number(earlier.number)
            return Warm(self._warm_up_to(earlier), earlier.number)
        seconds, repeat = self._attributes["warmup_time"], self._repeat()
        if seconds < 0:
            seconds = CLOCKS_SECONDS if self._is_on_a_card else ASV_WARM_UP_SECONDS
        # With a shorter time limit, asv would return a warm-up call as the sample.
        first = self._run(warmup_time=seconds, repeat=(1, 1, repeat.seconds), number=self._own_number(earlier))
        self._fix_the_number(first.number)
        return Warm(
            first.seconds,
            first.number,
            timings=[first.seconds],
            repeat=repeat if self._is_paced else None,
            wants_no_warm_up=not seconds,
        )

    def _warm_up_to(self, earlier: Earlier) -> float:
        """Call for as long as asv would, unless the call is sooner as fast as in the fastest process so far. Return the
        seconds of a call. None of these calls counts, since they are chosen for being fast."""
        end = perf_counter() + ASV_WARM_UP_SECONDS
        timings = self._timings(earlier.number, MANY, SHORT_WARM_UP_SECONDS)
        if _late(timings) > AS_FAST * earlier.fastest and perf_counter() < end:
            timings = self._timings(earlier.number, MANY, end - perf_counter())
        return _late(timings)

    def _own_number(self, earlier: Earlier | None) -> int:
        """Give the calls in a timing as the benchmark or its first process chose them, or 0 to have asv choose. With
        a benchmark's own pacing asv chooses in every process, since those calls may be all the warm-up that it gets."""
        return self._attributes["number"] or (earlier.number if earlier and not self._is_paced else 0)

    def _fix_the_number(self, number: int) -> None:
        """Hold later timings to this many calls, where the benchmark or its setup needs that."""
        self._number = number if self._is_paced or self._attributes["number"] or number == 1 else 0

    def time(self, step: str, number: int, count: int, within: float) -> list[float]:
        if self._is_timed:
            return self._timings(self._number or number, count, within)
        return [self._seconds_of_a_run() for _ in range(count)]

    @property
    def times_single_calls_by_the_wall_clock(self) -> bool:
        return self._has_the_wall_clock and self._number <= 1

    def span_of_a_step(self, step: str) -> Span:
        if self._readings is None:
            self._readings = []
            self._wait_with(functools.partial(_noted_reading, self._readings))
        self._readings.clear()
        self._timings(1, 1, math.inf)
        return Span(self._readings[0], self._readings[-1])

    def _seconds_of_a_run(self) -> float:
        started = perf_counter()
        self._run()
        return perf_counter() - started

    def _timings(self, number: int, count: int, within: float) -> list[float]:
        taken = self._run(warmup_time=0, number=number, repeat=(1, count, within), min_run_count=0)
        return list(map(_readable, taken.timings))

    def _repeat(self) -> Repeat:
        """Read `repeat` as asv does."""
        benchmark, repeat = self._benchmark, self._attributes["repeat"]
        if not isinstance(repeat, numbers.Real):
            return Repeat(int(repeat[0]), int(repeat[1]), float(repeat[2]))
        if repeat:
            return Repeat(int(float(repeat)), int(float(repeat)), benchmark.timeout or 60)
        return Repeat(1, 5, 10) if benchmark.rounds > 1 else Repeat(1, 10, 20)

    def take_steps(self, step: str, number: int) -> float:
        started = perf_counter()
        for _ in range(number):
            self.next_call(step)()
        return (perf_counter() - started) / number

    def next_timing(self, step: str, number: int) -> tuple[Callable[[], object], int]:
        """Make a whole timing's calls where they share one setup, as they do before asv_runner 0.3. The first after a
        setup may do more than the others."""
        shares_a_setup = self._benchmark._setups and not getattr(self._benchmark, "_setup_isolates_timed_calls", False)
        call, count = self.next_call(step), number if shares_a_setup else 1
        return lambda: [call() for _ in range(count)], count

    def next_call(self, step: str) -> Callable[[], object]:
        if self._is_raw:
            raise Skipped("a timeraw_* runs in interpreters of its own, which cannot be profiled")
        self._benchmark.redo_setup()
        loaded.drain()
        self._overwrite_cache()
        arguments = getattr(self._benchmark, "_build_params", lambda: self._benchmark._current_params)()
        return functools.partial(_waiting(self._benchmark.func), *arguments)

    def imported_elsewhere(self) -> dict[str, str]:
        self._report.seek(0)
        return ast.literal_eval(self._report.read().decode() or "{}")

    def close(self) -> None:
        self.tear_down()

    def tear_down(self) -> None:
        if self._is_set_up:
            self._is_set_up = False
            self._benchmark.do_teardown()


def benchmarks_that_load(root: str) -> list[Any]:
    """List asv's benchmarks, without those whose module does not import or whose class cannot be made."""
    from asv_runner import discovery

    make = discovery._get_benchmark

    def make_if_possible(*arguments: Any) -> Any:
        with contextlib.suppress(Exception):
            return make(*arguments)
        return None

    discovery._get_benchmark = make_if_possible
    try:
        return list(discovery.disc_benchmarks(root, ignore_import_errors=True))
    finally:
        discovery._get_benchmark = make


def _find(session: Session, name: str, attributes: Mapping[str, Any]) -> Any:
    from asv_runner.discovery import get_benchmark_from_name

    root = session.folders.benchmarks
    with importing_benchmarks():
        try:
            benchmark = get_benchmark_from_name(root, name)
        except Exception as error:
            if isinstance(error, ValueError) and "Could not find benchmark" in str(error):
                raise Missing("the benchmark does not exist at this commit") from error
            # For a name that is not its function's, asv imports every module, and another one may be at fault.
            benchmark = next((each for each in benchmarks_that_load(root) if each.name == name), None)
            if benchmark is None:
                raise
    benchmark._attr_sources.insert(0, type("Given", (), dict(attributes)))
    return benchmark


def import_module(session: Session, module: str, folder: str) -> None:
    from asv_runner._aux import update_sys_path

    importlib.import_module("asv_runner.discovery")
    os.chdir(folder)
    update_sys_path(session.folders.benchmarks)
    importlib.import_module(module)


def set_up_cache(session: Session, name: str, folder: str) -> None:
    os.chdir(folder)
    benchmark = _find(session, name, {})
    unawaited.refuse_lazy([benchmark._setup_cache])
    with _skipping():
        Path(CACHE_FILE).write_bytes(pickle.dumps(benchmark.do_setup_cache()))


def build(session: Session, case: Case, attributes: Mapping[str, Any], folder: str) -> Built:
    """Find the benchmark, give it the case's parameters and its cache, and run its setup."""
    os.chdir(folder)
    if session.random_state:
        random.setstate(session.random_state)
    gc.unfreeze()  # a benchmark that collects garbage is to meet what its parent has imported, as in asv
    benchmark = _find(session, case.benchmark.name, attributes)
    names = session.folders.places.shown(asv_names(benchmark))
    by_name = [
        {portable(text, axis): value for text, value in zip(axis, values)}
        for axis, values in zip(names, benchmark._params)
    ]
    axes = tuple(map(unmasked, case.axes))
    keys = list(map(portable, axes, names))
    is_declared = [key in values for key, values in zip(keys, by_name)]
    if len(axes) != len(by_name) or not (case.is_one_off or all(is_declared)):
        raise Missing("the benchmark has no such parameters at this commit")
    benchmark._current_params = tuple(
        values[key] if key in values else ast.literal_eval(text) for text, key, values in zip(axes, keys, by_name)
    )
    cache = None if benchmark.setup_cache_key is None else pickle.loads(Path(CACHE_FILE).read_bytes())
    if cache is not None:
        getattr(benchmark, "set_cache", benchmark.insert_param)(cache)  # asv_runner has the first from 0.3
    try:
        session.runner = OrdinaryRunner(benchmark, session.device == "gpu", session.cold_cache)
    except Skipped:
        with contextlib.suppress(Exception):
            benchmark.do_teardown()  # as asv does
        raise
    return Built(sets_up_each_call=True)


@contextlib.contextmanager
def _skipping() -> Iterator[None]:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    try:
        yield
    except SkipNotImplemented as error:
        raise Skipped(str(error) or "the benchmark skips it") from error


def _noted_reading(readings: list[float]) -> float:
    readings.append(perf_counter())
    return readings[-1]


def _late(timings: Sequence[float]) -> float:
    """Give the median of the later half of a warm-up's timings."""
    return statistics.median(timings[len(timings) // 2 :])


def _readable(seconds: float) -> float:
    return max(seconds, 1e-12)  # a coarse clock can read 0


def _number(value: Any) -> float:
    if not isinstance(value, numbers.Real):
        raise TypeError(f"the benchmark returned {type(value).__name__}, and not a number")
    if not math.isfinite(value):
        raise Skipped(f"the benchmark returned {value}")
    return float(value)


def _waiting(function: Callable[..., Any]) -> Callable[..., Any]:
    def waiting(*params: Any) -> Any:
        result = function(*params)
        loaded.drain()
        return result

    return waiting
