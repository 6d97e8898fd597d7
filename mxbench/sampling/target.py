"""A version of the subject that is ready to run."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from ..core.benchmark import Benchmark, Case
from ..subject.code import Code
from ..worker.random_states import SEEDED
from .launcher import Launcher
from .sharing import SharedProcess, can_share, can_share_a_parent
from .workers import Fault, Worker


@dataclass(frozen=True)
class Target:
    """One commit of a run, or one side of a comparison."""

    launcher: Launcher
    code: Code
    name: str = ""  # "base" or "head", with which the faults of a side begin
    process: SharedProcess | None = None  # which its cases have in common during a round
    only_traces: bool = False  # nothing is timed, so a process that has been traced will do

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        """Put the target's name before any fault of the block."""
        try:
            yield
        except Fault as fault:
            raise fault.of(self.name) from fault

    @property
    def was_fresh(self) -> bool:
        """Tell whether the latest case had nothing in common with another."""
        return not self.process or self.process.was_fresh

    def can_share(self, case: Case) -> bool:
        """Tell whether the case can have a process or a parent in common with others."""
        return can_share(self.launcher, case) or can_share_a_parent(self.launcher, case, self.code)

    def keeps_its_process(self, case: Case) -> bool:
        """Tell whether the case's process goes on to time other cases, so that its tracing must wait."""
        return bool(self.process) and can_share(self.launcher, case)

    def end_process(self) -> None:
        if self.process:
            self.process.close()

    def alone(self) -> "Target":
        """Give the target with a fresh process for each case, and leave no idle one on the card."""
        self.end_process()
        return replace(self, process=None)

    def for_benchmark(self, benchmark: Benchmark) -> "Target":
        return replace(self, launcher=self.launcher.for_benchmark(benchmark))

    def exact(self) -> "Target":
        """Give the target under the settings with which values are checked."""
        return replace(self, launcher=self.launcher.exact())

    def seeded(self) -> "Target":
        """Give the target with fresh processes, which seed the global generators before they build a case."""
        return replace(self.alone(), launcher=self.launcher.variant(self.launcher.device, {SEEDED: "1"}))

    def open(self, case: Case) -> None:
        """Have the shared process begin to start, so that several targets can do so at the same time."""
        if self.process:
            with self.blamed():
                self.process.open(self.launcher, case, self.code, self.only_traces)

    def start(self, case: Case, stack: contextlib.ExitStack, attributes: Mapping[str, Any] | None = None) -> Worker:
        """Give a worker that has built the case. It lasts until the stack is closed."""
        with self.blamed():
            if self.process:
                built = self.process.built(self.launcher, case, self.code, attributes, self.only_traces)
                worker = stack.enter_context(built)
            else:
                worker = stack.enter_context(self.launcher.built(case, self.code, attributes))
        worker.side = self.name
        return worker


Sides = tuple[Target, Target]  # the base and the head
