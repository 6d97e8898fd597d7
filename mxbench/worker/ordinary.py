"""Running an ordinary asv benchmark through asv_runner's own objects, with a clock that waits for the device."""

from __future__ import annotations

import ast
import contextlib
import functools
import gc
import itertools
import math
import numbers
import os
import pickle
import random
import re
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Iterator, Mapping

from ..core.errors import Missing, Skipped
from ..core.parameters import asv_names, portable, unmasked
from . import unawaited
from .frameworks import loaded
from .frameworks.waiting import __file__ as WAITING_FILE
from .session import CLOCKS_SECONDS, Built, Session, buffer_output, importing_benchmarks

CACHE_FILE = "cache.pickle"  # asv's name for it, in the folder where setup_cache ran
PACING = ("warmup_time", "repeat", "sample_time")  # with which a benchmark says how it is to be sampled
ASV_WARM_UP_SECONDS = 0.1
SHORT_WARM_UP_SECONDS = 0.02  # which is enough if the call is by then as fast as in the case's fastest process so far
AS_FAST = 1.1
# A process takes samples for this long after its first, and this many at most. The other processes take the rest.
SHARE_SECONDS, MOST_IN_A_SHARE = 0.015, 6
# Has a timeraw_*'s interpreter say, as it ends, what it imported.
RAW_PRELUDE = """
import atexit, sys
def _mxbench_report():
    files = {{name: getattr(module, "__dict__", {{}}).get("__file__") for name, module in list(sys.modules.items())}}
    with open("{path}", "w") as report:
        report.write(ascii({{name: file for name, file in files.items() if isinstance(file, str)}}))
atexit.register(_mxbench_report)
"""
# timeit runs the setup in the function that holds its clock, `_timer`. The path is in hex: asv does not escape it.
RAW_CLOCK = """
def _mxbench_clock(clock):
    names = {{"__name__": "mxbench"}}
    with open(bytes.fromhex("{path}"), "rb") as source:
        exec(source.read(), names)
    return names["raw_clock"](clock)
_timer = _mxbench_clock(_timer)
"""


@dataclass(frozen=True)
class Result:
    samples: list[float]
    number: int = 1
    is_sampled: bool = True  # False for a benchmark that gives one number
    file_bytes: int = 0  # of the process's resident memory, as that number was taken


@dataclass(frozen=True)
class Repeat:
    """How many samples asv takes in one process."""

    fewest: int
    most: int
    seconds: float  # after which it stops, once it has the fewest


@dataclass(frozen=True)
class FirstSample:
    """What a benchmark gave straight after asv's warm-up."""

    seconds: float
    calls: int
    repeat: Repeat | None  # None where the benchmark leaves its sampling to us
    is_warm: bool  # False for a benchmark that asks for no warm-up


class Ordinary:
    def __init__(self, benchmark: Any) -> None:
        unawaited.refuse_lazy([benchmark.func, *benchmark._setups, *benchmark._teardowns])
        self._benchmark, self._is_set_up = benchmark, True
        self._report = tempfile.TemporaryFile()  # noqa: SIM115
        unawaited.watch()
        with _skipping():
            if benchmark.do_setup():
                raise Skipped("the benchmark skips it")
        loaded.drain()
        self._is_timed = hasattr(benchmark, "benchmark_timing")
        self._is_raw = self._is_timed and not hasattr(benchmark, "timer")
        self._is_paced = any(hasattr(source, name) for source in benchmark._attr_sources for name in PACING)
        self._attributes = {name: getattr(benchmark, name) for name in (*PACING, "number") if self._is_timed}
        # The calls in a sample, or 0 where the caller may choose. Whether a setup must come before each call depends
        # on the release of asv_runner, and the warm-up shows it.
        self._number = self._attributes.get("number") or (1 if benchmark._setups else 0)
        if self._is_raw:
            benchmark.func = _raw_and_waiting(benchmark.func, self._report.fileno())
        elif self._is_timed:
            self._wait_with(benchmark.timer)
        else:
            benchmark.func = _waiting(benchmark.func)

    def _wait_with(self, clock: Callable[[], float]) -> None:
        """timeit reads its clock once before the calls and once after them. So work that setup left queued is not
        counted, and work that the calls left queued is."""

        readings = itertools.count()

        def waiting_clock() -> float:
            loaded.drain()
            if next(readings) == 2:  # the second sample begins
                buffer_output()
            return clock()

        # asv reads its attributes anew after each setup, from the first source that has them.
        self._benchmark._attr_sources.insert(0, type("Clock", (), {"timer": staticmethod(waiting_clock)}))
        self._benchmark.timer = waiting_clock

    def run(self, **attributes: Any) -> Result:
        """Do all that asv does in one process. `attributes` replace the benchmark's own for this once."""
        vars(self._benchmark).update(self._attributes, **attributes)
        with _skipping():
            result = self._benchmark.do_run()
        unawaited.check()
        if isinstance(result, dict) and {"samples", "number"} <= result.keys():
            return Result([_number(sample) for sample in result["samples"]], int(result["number"] or 1))
        return Result([_number(result)], is_sampled=False, file_bytes=_file_bytes())

    def take_a_share(self, known: float) -> Result:
        """Take this process's part of the samples that asv would take in two. A benchmark that says how it is sampled
        gets asv's whole loop. `known` is the seconds of a warm call in an earlier process, or 0."""
        if not self._is_timed or self._is_paced:
            return self.run()
        seconds = ASV_WARM_UP_SECONDS
        if 0 < known < SHORT_WARM_UP_SECONDS:
            is_warm = self._first_sample(SHORT_WARM_UP_SECONDS).samples[0] <= AS_FAST * known
            seconds = 0 if is_warm else seconds - SHORT_WARM_UP_SECONDS
        first = self._first_sample(seconds)
        if first.number * first.samples[0] > SHARE_SECONDS:
            return first
        rest = self.run(warmup_time=0, number=first.number, repeat=(1, MOST_IN_A_SHARE, SHARE_SECONDS))
        return Result([*first.samples, *rest.samples], first.number)

    def _first_sample(self, warm_up_seconds: float) -> Result:
        """Warm up and take one sample. With a shorter time limit, asv would return a warm-up call as the sample."""
        return self.run(warmup_time=warm_up_seconds, repeat=(1, 1, self._repeat().seconds))

    def warm_up(self, at_least: float) -> FirstSample:
        """Run asv's loop as far as its first sample. `at_least` applies unless the benchmark has a warmup_time."""
        repeat, seconds = self._repeat(), self._attributes["warmup_time"]
        seconds = seconds if seconds >= 0 else max(at_least, ASV_WARM_UP_SECONDS)
        result = self._first_sample(seconds)
        is_fixed = self._is_paced or self._attributes["number"] or result.number == 1
        self._number = result.number if is_fixed else 0
        return FirstSample(_readable(result.samples[0]), result.number, repeat if self._is_paced else None, seconds > 0)

    def _repeat(self) -> Repeat:
        """Read `repeat` as asv does."""
        benchmark, repeat = self._benchmark, self._attributes["repeat"]
        if not isinstance(repeat, numbers.Real):
            return Repeat(int(repeat[0]), int(repeat[1]), float(repeat[2]))
        if repeat:
            return Repeat(int(float(repeat)), int(float(repeat)), benchmark.timeout or 60)
        return Repeat(1, 5, 10) if benchmark.rounds > 1 else Repeat(1, 10, 20)

    def time_calls(self, number: int) -> float:
        """Give the seconds of a call, from one sample of `number` calls unless the benchmark needs another number."""
        if self._is_timed:
            return _readable(self.run(warmup_time=0, repeat=1, number=self._number or number).samples[0])
        start = perf_counter()
        self.run()
        return perf_counter() - start

    def samples_in_a_row(self) -> list[float]:
        """Take all of asv's samples, with no further warm-up."""
        return list(map(_readable, self.run(warmup_time=0, number=self._number).samples))

    def next_call(self) -> Callable[[], object]:
        """One call and nothing else, after the setup that asv would give it."""
        if self._is_raw:
            raise Skipped("a timeraw_* runs in interpreters of its own, which cannot be profiled")
        self._benchmark.redo_setup()
        loaded.drain()
        arguments = getattr(self._benchmark, "_build_params", lambda: self._benchmark._current_params)()
        return functools.partial(_waiting(self._benchmark.func), *arguments)

    def imported_elsewhere(self) -> dict[str, str]:
        self._report.seek(0)
        return ast.literal_eval(self._report.read().decode() or "{}")

    def close(self) -> None:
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


def set_up_cache(session: Session, name: str, folder: str) -> None:
    os.chdir(folder)
    benchmark = _find(session, name, {})
    unawaited.refuse_lazy([benchmark._setup_cache])
    with _skipping():
        Path(CACHE_FILE).write_bytes(pickle.dumps(benchmark.do_setup_cache()))


def build(
    session: Session, name: str, axes: tuple[str, ...], folder: str, attributes: Mapping[str, Any], is_one_off: bool
) -> Built:
    """`attributes` override the benchmark's own, as `asv run -a` does."""
    os.chdir(folder)
    if session.random_state:
        random.setstate(session.random_state)
    gc.unfreeze()  # a benchmark that collects garbage is to meet what its parent has imported, as in asv
    benchmark = _find(session, name, attributes)
    names = session.folders.places.shown(asv_names(benchmark))
    by_name = [
        {portable(text, axis): value for text, value in zip(axis, values)}
        for axis, values in zip(names, benchmark._params)
    ]
    axes = tuple(map(unmasked, axes))
    keys = list(map(portable, axes, names))
    is_declared = [key in values for key, values in zip(keys, by_name)]
    if len(axes) != len(by_name) or not (is_one_off or all(is_declared)):
        raise Missing("the benchmark has no such parameters at this commit")
    benchmark._current_params = tuple(
        values[key] if key in values else ast.literal_eval(text) for text, key, values in zip(axes, keys, by_name)
    )
    cache = None if benchmark.setup_cache_key is None else pickle.loads(Path(CACHE_FILE).read_bytes())
    if cache is not None:
        getattr(benchmark, "set_cache", benchmark.insert_param)(cache)  # asv_runner has the first from 0.3
    try:
        session.ordinary = Ordinary(benchmark)
    except Skipped:
        with contextlib.suppress(Exception):
            benchmark.do_teardown()  # as asv does
        raise
    return Built()


def run(session: Session) -> Result:
    return session.ordinary.run()


def take_a_share(session: Session, known: float) -> Result:
    """Take this process's samples of the benchmark. On a card the warm-up is never shortened, for its clocks' sake."""
    return session.ordinary.take_a_share(known if session.device == "cpu" else 0)


def warm_up(session: Session) -> FirstSample:
    return session.ordinary.warm_up(CLOCKS_SECONDS if session.device == "gpu" else 0)


def samples_in_a_row(session: Session) -> list[float]:
    return session.ordinary.samples_in_a_row()


def tear_down(session: Session) -> None:
    session.ordinary.close()


@contextlib.contextmanager
def _skipping() -> Iterator[None]:
    from asv_runner.benchmarks.mark import SkipNotImplemented

    try:
        yield
    except SkipNotImplemented as error:
        raise Skipped(str(error) or "the benchmark skips it") from error


def _file_bytes() -> int:
    found = re.search(rb"RssFile:\s+(\d+) kB", Path("/proc/self/status").read_bytes())
    return int(found[1]) * 1024 if found else 0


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


def _raw_and_waiting(function: Callable[..., Any], report: int) -> Callable[..., tuple[str, str]]:
    """A timeraw_* returns code for a fresh interpreter: a statement, and perhaps its setup. Our additions go in as
    text, since an import of ours would load modules that the statement is to be timed importing."""
    prelude = RAW_PRELUDE.format(path=f"/proc/{os.getpid()}/fd/{report}")
    clock = RAW_CLOCK.format(path=os.fsencode(WAITING_FILE).hex())

    def with_our_additions(*params: Any) -> tuple[str, str]:
        code = function(*params)
        statement, setup = map(textwrap.dedent, code if isinstance(code, tuple) else (code, ""))
        return statement, f"{prelude}\n{setup}\n{clock}"

    return with_our_additions
