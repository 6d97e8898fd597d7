"""Taking profiled steps, in processes of their own."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol, TypeVar

from ..core.benchmark import Case
from ..sampling.launcher import Launcher
from ..sampling.workers import Worker
from ..subject.code import Code
from ..worker import profiling, session
from ..worker.profiling import ProfiledStep

# Otherwise MXNet's engine runs many operators as one, and the profile names the bundle.
UNBUNDLED = {
    f"MXNET_EXEC_BULK_EXEC_{name}": "0"
    for name in ("INFERENCE", "TRAIN", "MAX_NODE_TRAIN", "MAX_NODE_TRAIN_FWD", "MAX_NODE_TRAIN_BWD")
}
SECONDS, FEWEST_STEPS, MOST_STEPS = 0.15, 3, 40  # for the operators, and again for the layers

R = TypeVar("R")


class Each(Protocol):
    def __call__(self, work: Callable[[int, Worker], R]) -> list[R]:
        """Do the work in each process, one after another."""


@dataclass
class Recording:
    """Naming the layers takes a wait after each, so they have steps of their own."""

    steps: list[ProfiledStep] = field(default_factory=list)
    by_layer: list[ProfiledStep] = field(default_factory=list)

    def extend(self, other: "Recording") -> None:
        self.steps += other.steps
        self.by_layer += other.by_layer


def for_profiling(launcher: Launcher, case: Case) -> Launcher:
    launcher = launcher.for_suite(case.suite)
    return launcher.variant(launcher.device, UNBUNDLED)


def record_alone(launcher: Launcher, case: Case, code: Code, step: str) -> Recording:
    with for_profiling(launcher, case).built(case, code) as worker:
        return record(lambda work: [work(0, worker)], step)[0]


def record(each: Each, step: str, fewest: int = FEWEST_STEPS) -> list[Recording]:
    """The processes take turns step by step, so that a drift of the machine falls on all alike."""

    def call(function: Callable[..., R], *arguments: Any) -> list[R]:
        return each(lambda _, worker: worker.call(function, *arguments))

    def take_steps(fewest: int) -> int:
        call(profiling.take_step, step)  # the first pays for the profiler's own start
        count, deadline = 0, time.monotonic() + SECONDS
        while count < fewest or (count < MOST_STEPS and time.monotonic() < deadline):
            call(profiling.take_step, step)
            count += 1
        return count

    call(session.sample, step)
    call(session.warm_up, step)
    call(profiling.start)
    plain = take_steps(fewest)
    if any(call(profiling.watch_layers)):
        take_steps(FEWEST_STEPS)
    return [Recording(steps[1 : 1 + plain], steps[2 + plain :]) for steps in call(profiling.stop)]
