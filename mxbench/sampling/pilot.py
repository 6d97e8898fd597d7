"""A short trial of some cases before long work, from which its length is estimated. None of it is a result."""

import contextlib
import random
import statistics
import time
from collections.abc import Sequence
from dataclasses import dataclass

from ..core.benchmark import VALUE, Case, Job
from ..core.deadline import Deadline
from ..subject.code import Code
from ..worker import session
from .launcher import Launcher
from .sharing import SharedProcess, can_share
from .workers import Fault

SECONDS = 10.0
SECONDS_A_JOB = 0.3  # a longer list gets a longer trial
FEWEST_TRIALS = 5
SHARE_OF_DEADLINE = 0.1
MEMORY_SECONDS = 0.8  # that a reading of GPU memory takes
FORWARD_SHARE = 1 / 3  # of a forward and backward pass


@dataclass(frozen=True)
class Cost:
    """In seconds."""

    starting: float  # to build the case and take a first step, with the start of a process that cannot be shared
    main_step: float

    def step(self, case: Case, step: str) -> float:
        return self.main_step * (1 if step == case.suite.main_step else FORWARD_SHARE)


UNTRIED = Cost(starting=0.3, main_step=0.04)


class Costs:
    """A case that was not tried costs the mean of its suite's, or else of all."""

    def __init__(self) -> None:
        self._tried: dict[str, dict[str, Cost]] = {}

    def __bool__(self) -> bool:
        return bool(self._tried)

    def of(self, case: Case) -> Cost:
        siblings = self._tried.get(case.suite.name, {})
        if case.name in siblings:
            return siblings[case.name]
        like = [*siblings.values()] or [cost for suite in self._tried.values() for cost in suite.values()]
        like = like or [UNTRIED]
        return Cost(statistics.mean(c.starting for c in like), statistics.mean(c.main_step for c in like))

    def try_some(self, launcher: Launcher, code: Code, jobs: Sequence[Job], deadline: Deadline) -> None:
        cases = [job.case for job in jobs if not launcher.skips(job.case) and VALUE not in job.series]
        started, limit = time.monotonic(), SHARE_OF_DEADLINE * deadline.seconds_left
        with contextlib.closing(SharedProcess()) as process:
            for done, case in enumerate(_across_suites(cases)):
                spent = time.monotonic() - started
                if spent > limit or (done >= FEWEST_TRIALS and spent > max(SECONDS, SECONDS_A_JOB * len(cases))):
                    break
                with contextlib.suppress(Fault):  # the measurement meets it again, and reports it
                    cost = _try(launcher.for_suite(case.suite), case, code, process)
                    self._tried.setdefault(case.suite.name, {})[case.name] = cost


def _across_suites(cases: Sequence[Case]) -> list[Case]:
    """One of each suite, then a second of each, and so on."""
    seen: dict[str, int] = {}
    ranked = []
    for case in random.Random(0).sample(cases, len(cases)):
        seen[case.suite.name] = seen.get(case.suite.name, 0) + 1
        ranked.append((seen[case.suite.name], case))
    return [case for _, case in sorted(ranked, key=lambda item: (item[0], item[1].suite.framework))]


def opening_seconds(launcher: Launcher, case: Case) -> float:
    """What a process costs that could have been shared."""
    launcher = launcher.for_suite(case.suite)
    return (
        launcher.opening_seconds(case.suite.framework) if can_share(launcher, case) and not launcher.skips(case) else 0
    )


def _try(launcher: Launcher, case: Case, code: Code, process: SharedProcess) -> Cost:
    started = time.monotonic()
    with process.built(launcher, case, code) as worker:
        first, second = worker.call(session.sample, case.suite.main_step, count=2)
    starting = time.monotonic() - started - second - (opening_seconds(launcher, case) if process.was_fresh else 0)
    return Cost(max(starting, first), second)
