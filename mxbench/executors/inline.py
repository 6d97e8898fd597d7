"""One device, in the command's own process: an executor with one slot."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from ..core.benchmark import Job
from ..core.deadline import Deadline
from ..machine.device import Device
from ..machine.identity import describe_machine
from ..machine.locks import hold_devices
from ..sampling.launcher import Launcher
from ..subject.environments import Environment
from .executor import Executor
from .progress import Progress
from .slot import Slot, standing_warnings
from .tasks import Done, Task, Undone

R = TypeVar("R")


class Inline(Executor):
    """Work that measures nothing may use it without entering it, and so without waiting for another run."""

    mixes_cards = False

    def __init__(self, cache: Path, device: Device, machine: Mapping[str, str] | None = None) -> None:
        super().__init__(device, machine or describe_machine(device))
        name = self.machine["machine"]
        self.widths, self.cards, self.machines = {name: 1}, {name: []}, {name: self.machine}
        self._cache, self._slot, self._machine_of = cache, Slot(device, self.machine), {device: self.machine}
        self._standing_warnings: dict[Device, set[str]] = {}

    def take_in(self, other: Executor) -> None:
        """Hold another's device too, for a comparison of the two. Call it before either is entered."""
        self._machine_of.setdefault(other.device, other.machine)

    def _hold(self, stack: contextlib.ExitStack) -> int:
        run_number = stack.enter_context(hold_devices(self._cache, self.devices()))
        self._standing_warnings = {device: standing_warnings(device) for device in self.devices()}
        return run_number

    def devices(self) -> list[Device]:
        return list(self._machine_of)

    def machines_of(self, device: Device) -> list[Mapping[str, str]]:
        return [self._machine_of[device]]

    def launcher(
        self,
        environment: Environment,
        overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
        device: Device | None = None,
    ) -> Launcher:
        launcher = super().launcher(environment, overrides, timeout, device)
        launcher.standing_warnings |= self._standing_warnings.get(launcher.device, set())
        return launcher

    def prepare(self, launcher: Launcher, jobs: Sequence[Job]) -> None:
        launcher.prepare(jobs)

    def _run(
        self, tasks: Sequence[Task[R]], deadline: Deadline, progress: Progress
    ) -> Iterator[tuple[int, Done[R] | Undone]]:
        for place in sorted(range(len(tasks)), key=lambda place: tasks[place].stage):
            if deadline.has_passed:
                yield place, Undone()
            else:
                progress.begin(place)
                self._slot.report = partial(progress.foretell, place)
                yield place, Done(self.machine, tasks[place].work(self._slot))

    def call(self, task: Task[R]) -> R:
        """Do one task, with no progress bar in the way of a debugger."""
        return task.work(Slot(self.device, self.machine))
