"""The launcher that the command's own process has in a pool: it builds, and leaves all running to the stations."""

import uuid
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TypeVar

from ..core.benchmark import Job
from ..machine.device import Device
from ..machine.locks import share_checkout
from ..sampling.launcher import Launcher
from ..subject.code import Code
from ..subject.environments import Environment
from ..subject.git import Revision
from .station import Build, Station
from .tasks import Pool, Task

R = TypeVar("R")


class PoolLauncher(Launcher):
    def __init__(
        self,
        pool: Pool,
        device: Device,
        environment: Environment,
        overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> None:
        super().__init__(environment.project, device, environment, overrides, timeout)
        self.pool, self._id = pool, uuid.uuid4().hex
        self._installed: Revision | None = None

    def __enter__(self) -> "PoolLauncher":
        self.environment = self.environment.in_seat(self._locks.enter_context(share_checkout(self.project.cache)))
        return self

    def use(self, revision: Revision | None) -> Code:
        before, self._installed = self._installed, None
        code = self.environment.prepare(revision)
        self._installed = code.origin.revision if code.origin else None
        if self.environment.installs and self._installed != before:  # what the stations have started from it is stale
            self._id = uuid.uuid4().hex
        return code

    def build(self, code: Code | None) -> Build:
        """Of what `use` gave."""
        revision = code.origin.revision if code and code.origin else None
        return Build(self._id, self.environment, self.overrides, self.timeout, revision, code)

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Install the frameworks. PyTorch's build depends on the card, and is installed only if asked for alone."""
        frameworks = {job.case.suite.framework for job in jobs}
        for framework in frameworks - {"torch"}:
            self.environment.python(framework)
        for device in self.pool.devices() if frameworks == {"torch"} and self.device.gpu else ():
            if not self.environment.on(device).why_skip("torch", alone=True):
                self.environment.on(device).python("torch")

    def ask(self, question: Callable[[Launcher, Code], R], code: Code, framework: str | None) -> R:
        if framework:
            self.environment.python(framework)
        return self.pool.call(Task(partial(_answer, question, self.build(code)), "Looking at the benchmarks")).value


def _answer(question: Callable[[Launcher, Code], R], build: Build, station: Station) -> R:
    (launcher,) = station.open([build])
    return question(launcher, station.code(build))
