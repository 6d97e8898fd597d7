"""One side of a comparison, and faults that say which side they came from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from ..core.benchmark import Benchmark, Case
from ..sampling.launcher import Launcher
from ..sampling.sharing import SharedProcess, can_share, can_share_a_parent
from ..sampling.workers import Fault, Worker
from ..subject.code import Code
from ..worker.random_states import SEEDED


@dataclass(frozen=True)
class Side:
    name: str  # "base" or "head"
    launcher: Launcher
    code: Code
    process: SharedProcess | None = None  # which its cases have in common during a round

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            raise fault.of(self.name) from fault

    @property
    def was_fresh(self) -> bool:
        """Whether the latest case was its process's first."""
        return not self.process or self.process.was_fresh

    def can_share(self, case: Case) -> bool:
        """Tell whether the case can have a process or a parent in common with others."""
        return can_share(self.launcher, case) or can_share_a_parent(self.launcher, case, self.code)

    def alone(self) -> "Side":
        """With a fresh process for each case, and no idle one left on the card."""
        if self.process:
            self.process.close()
        return replace(self, process=None)

    def for_suite(self, suite: Benchmark) -> "Side":
        return replace(self, launcher=self.launcher.for_suite(suite))

    def exact(self) -> "Side":
        return replace(self, launcher=self.launcher.exact())

    def seeded(self) -> "Side":
        """Give the side with fresh processes, which seed the global generators before they build a case."""
        return replace(self.alone(), launcher=self.launcher.variant(self.launcher.device, {SEEDED: "1"}))

    def open(self, case: Case) -> None:
        """Ahead of `start`, so that the two sides open the card at the same time."""
        if self.process:
            with self.blamed():
                self.process.open(self.launcher, case, self.code)

    def start(self, case: Case, stack: contextlib.ExitStack, **changes: Any) -> Worker:
        """A process with the case built."""
        with self.blamed():
            if self.process:
                worker = stack.enter_context(self.process.built(self.launcher, case, self.code, **changes))
            else:
                worker = stack.enter_context(self.launcher.built(case, self.code, **changes))
        worker.side = self.name
        return worker


Sides = tuple[Side, Side]  # the base and the head
