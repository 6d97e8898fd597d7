"""Running a statement as timeit does: in a loop inside one function with its setup, and with no garbage collection."""

from __future__ import annotations

import ast
import functools
import gc
import itertools
import linecache
import sys
from pathlib import Path
from time import perf_counter
from typing import Any, Callable

from ..core.statement import StatementBenchmark
from . import timing, unawaited
from .frameworks import waiting
from .runner import Beginning, Earlier, Runner, Span, Warm
from .session import Built, Session

FILE = "<statement>"
# Unlike timeit's function, this generator keeps the setup's variables from one timing to the next.
TEMPLATE = """
def timed(_clock):
    _setup
    _seconds = None
    while True:
        _loop = yield _seconds
        _started = _clock()
        for _turn in _loop:
            _statement
        _seconds = _clock() - _started
"""


class StatementRunner(Runner):
    def __init__(self, session: Session, benchmark: StatementBenchmark) -> None:
        self._cache = session.cold_cache
        gc.disable()
        self._timed = _compiled(benchmark)(waiting.waiting_clock(perf_counter))
        next(self._timed)
        self._collects_garbage = gc.isenabled()  # the setup may ask for that
        unawaited.watch()

    def _time_loop(self, number: int) -> float:
        if not self._collects_garbage:
            gc.disable()
        try:
            return max(self._timed.send(itertools.repeat(None, number)) / number, 1e-12)
        finally:
            gc.enable()

    def take_steps(self, step: str, number: int) -> float:
        if self._cache:
            return timing.timer_with_a_preparation(self._time_loop, self._cache.overwrite)(number)
        return self._time_loop(number)

    def begin(self, step: str, earlier: Earlier | None, takes_turns: bool) -> Beginning:
        self.take_steps(step, 1)
        return Beginning(warm=self.warm_up(step, earlier))

    def warm_up(self, step: str, earlier: Earlier | None) -> Warm:
        driver = waiting.driver()
        at_least = timing.CLOCKS_SECONDS if driver and driver.is_started() else timing.WARM_UP_SECONDS
        seconds, has_settled = timing.warm_up(
            functools.partial(self.take_steps, step), at_least, earlier.first if earlier else 0
        )
        return Warm(seconds, timing.steps_in_a_sample(seconds), has_settled)

    def time(self, step: str, number: int, count: int, within: float) -> list[float]:
        return timing.several(functools.partial(self.take_steps, step), number, count, within)

    def span_of_a_step(self, step: str) -> Span:
        start = perf_counter()
        return Span(start, start + self._time_loop(1))

    def next_call(self, step: str) -> Callable[[], object]:
        if self._cache:
            self._cache.overwrite()
        return functools.partial(self._time_loop, 1)

    def close(self) -> None:
        self._timed.close()


def _compiled(benchmark: StatementBenchmark) -> Any:
    """Put the setup and the statement into the template. A traceback shows their lines as those of one file."""
    setup = f"{benchmark.setup}\n"
    lines = f"{setup}{benchmark.statement}\n".splitlines(keepends=True)
    linecache.cache[FILE] = 0, None, lines, FILE
    statement = ast.increment_lineno(ast.parse(benchmark.statement), setup.count("\n"))
    module: Any = ast.parse(TEMPLATE)
    function = module.body[0]
    function.body[-1].body[2].body = statement.body or [ast.Pass()]
    function.body[:1] = ast.parse(setup).body
    names: dict[str, Any] = {"__name__": "timeit", "gc": gc}
    exec(compile(ast.fix_missing_locations(module), FILE, "exec", dont_inherit=True), names)
    return names["timed"]


def run_imports(benchmark: StatementBenchmark) -> None:
    """Import what the setup begins with. As in timeit, the current folder is searched first."""
    if (here := str(Path.cwd())) not in sys.path[:1]:
        sys.path.insert(0, here)
    exec(benchmark.imports, {})


def build(session: Session, benchmark: StatementBenchmark) -> Built:
    gc.unfreeze()
    run_imports(benchmark)
    session.runner = StatementRunner(session, benchmark)
    return Built()
