"""One side of a comparison, and faults that say which side they came from."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..measure.rig import Rig
from ..measure.workers import Fault, Worker
from ..suite import Case


@dataclass(frozen=True)
class Side:
    name: str  # "base" or "head"
    rig: Rig
    models: Path

    @contextlib.contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except Fault as fault:
            raise Fault(fault.kind, f"{self.name}: {fault}") from fault

    def start(self, case: Case, stack: contextlib.ExitStack, **changes: Any) -> "Player":
        with self.blamed():
            return Player(self, *stack.enter_context(self.rig.built(case, self.models, **changes)))


@dataclass(frozen=True)
class Player:
    """A side's process, with its case built."""

    side: Side
    worker: Worker
    flags: dict[str, Any]

    def call(self, function: str, **arguments: Any) -> Any:
        with self.side.blamed():
            return self.worker.call(function, **arguments)
