"""The interface of the executors."""

import abc
import contextlib
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeVar

from ..core import console
from ..core.benchmark import Job
from ..core.deadline import Deadline
from ..core.errors import OutOfTime, UserError
from ..machine.device import Device
from ..sampling.launcher import Launcher
from ..sampling.settings import check_asked, check_cache
from ..sampling.target import Target
from ..subject.environments import Environment
from .progress import Progress
from .slot import Slot
from .tasks import Done, Effort, Task, Undone

R = TypeVar("R")
Self = TypeVar("Self", bound="Executor")


class Executor(abc.ABC):
    """It is a context, which holds its devices against other runs, and ends what its launchers have started."""

    # How many tasks each machine does at once. Every machine is to run everything. A cluster has one, named "".
    widths: Mapping[str, int]
    cards: Mapping[str, Sequence[str]]  # by machine, the short ids of those that a task can ask for
    builds_at_once = 4  # commits, where each needs an environment
    has_cheap_tasks = True  # whether a task starts at no cost
    mixes_cards = True  # whether what another of the machine's equal cards has stored counts as stored
    mixes_nodes = False  # likewise for a cluster's other nodes

    def __init__(self, device: Device, machine: Mapping[str, str]) -> None:
        self.device = device  # which stands for all, in the choice of environments and sizes
        self.machine = machine  # which stands in for a cluster's until a job has named its own
        self.machines: dict[str, Mapping[str, str]] = {}  # those that are known, by name
        self.deadline = Deadline()  # until which `call` waits for its task to begin
        self._open = contextlib.ExitStack()
        self._run_number = 0
        self._has_announced = False
        self._said: set[tuple[object, ...]] = set()

    def __enter__(self: Self) -> Self:
        with contextlib.ExitStack() as stack:
            self._run_number = self._hold(stack)
            self._open = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    @abc.abstractmethod
    def _hold(self, stack: contextlib.ExitStack) -> int:
        """Take the locks and start what must run, until the stack is closed. Return this run's number."""

    @abc.abstractmethod
    def devices(self) -> Sequence[Device]: ...

    @abc.abstractmethod
    def _run(
        self, tasks: Sequence[Task[R]], deadline: Deadline, progress: Progress
    ) -> Iterator[tuple[int, Done[R] | Undone]]:
        """Do as `run` says, and tell `progress` when each task begins."""

    def machines_of(self, device: Device) -> list[Mapping[str, str]]:
        """List the machines on which the launchers for this device run."""
        return list(self.machines.values()) or [self.machine]

    def launcher(
        self,
        environment: Environment,
        overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
        device: Device | None = None,
    ) -> Launcher:
        """Make a launcher, with which the command builds commits and which its tasks take along."""
        own = environment.for_run(self._run_number)
        launcher = Launcher(environment.project, device or self.device, own, overrides, timeout)
        check_asked(launcher.asked, launcher.device)
        check_cache(launcher.environ, launcher.device)
        return self._open.enter_context(launcher)

    def prepare(self, launcher: Launcher, jobs: Sequence[Job]) -> None:
        """Install the jobs' frameworks. PyTorch's build depends on the card, and comes only if asked for alone."""
        frameworks, environment = {job.case.benchmark.framework for job in jobs}, launcher.environment
        for framework in frameworks - {"torch"}:
            environment.python(framework)
        for device in self.devices() if frameworks == {"torch"} and self.device.gpu else ():
            if not environment.on(device).why_skip("torch", alone=True):
                environment.on(device).python("torch")

    def run(self, tasks: Sequence[Task[R]], effort: Effort) -> Iterator[tuple[int, Done[R] | Undone]]:
        """Give each task's place and outcome, as it ends. One whose process dies is tried again. An error that a task
        raises is raised here."""
        with console.progress(sum(task.cases for task in tasks)) as meter:
            progress = Progress(tasks, sum(self.widths.values()), effort, meter, announces=not self._has_announced)
            for place, outcome in self._run(tasks, effort.deadline, progress):
                progress.end(place, isinstance(outcome, Done))
                yield place, outcome
            self._has_announced = not progress.announces

    def call(self, task: Task[R]) -> R:
        """Do one task, and return its value."""
        ((_, outcome),) = self.run([task], Effort(self.deadline))
        if isinstance(outcome, Undone) and not outcome.failure:
            raise OutOfTime(f"{task.label} had not begun when --max-time ran out. Allow more time.")
        if isinstance(outcome, Undone):
            raise UserError(f"{task.label} failed: {outcome.failure}.")
        return outcome.value

    def ask(self, question: Callable[[Target], R], target: Target, framework: str | None) -> R:
        """Have a question answered where the device is. It may start that framework."""
        if framework:
            target.launcher.environment.python(framework)  # which installs it, as no slot may
        return self.call(Task(partial(_answer, question, target), "Looking at the benchmarks"))

    def _say_once(self, record: logging.LogRecord) -> None:
        """Show a message that has come from a slot, unless another has sent the same."""
        key: tuple[Any, ...] = record.getMessage(), getattr(record, "worded", None)
        if key not in self._said:
            self._said.add(key)
            console.log.handle(record)

    def _accept(self, reply: Done[R] | Exception) -> Done[R]:
        if isinstance(reply, Exception):
            raise reply
        self.machines[reply.machine["machine"]] = reply.machine
        return reply


def _answer(question: Callable[[Target], R], target: Target, slot: Slot) -> R:
    return question(*slot.targets([target]))
