"""A device, interpreters and settings, from which fresh workers come."""

import contextlib
import math
import os
import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .. import console, environments
from ..errors import UserError
from ..locks import hold_card, hold_checkout
from ..machine.device import Device
from ..machine.identity import cpu_model
from ..machine.nvml import NEIGHBOUR, Card
from ..project import Project
from ..suite import Case, Job
from .settings import describe_settings, may_fork, worker_environ
from .workers import START_SECONDS, Fault, Server, Worker

DEFAULT_TIMEOUT_SECONDS = 300.0


def choose_timeout(request: float | str | None = None) -> float:
    given = request if request is not None else os.environ.get("MXBENCH_TIMEOUT") or DEFAULT_TIMEOUT_SECONDS
    with contextlib.suppress(ValueError):
        if 0 < float(given) < math.inf:
            return float(given)
    raise UserError(f"The timeout must be a positive number of seconds, not {given!r}.")


@dataclass(frozen=True)
class _Ready:
    server: Server
    facts: dict[str, str]


class Rig:
    """While open, an `exclusive` one holds the folder and the card against other runs."""

    def __init__(
        self,
        project: Project,
        device: Device,
        python: Path | None = None,
        overrides: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> None:
        self.project, self.device, self.python = project, device, python
        self.overrides = dict(overrides or {})
        self.timeout = choose_timeout(timeout)
        self.environ = worker_environ({**os.environ, **self.overrides}, device)
        self.forks = may_fork(self.environ)
        self.card = Card(device.gpu) if device.gpu else None
        self.exclusive = True
        self.standing_warnings: set[str] = set()
        self.skipped: dict[str, str] = {}
        self._ready: dict[str, _Ready] = {}
        self._open = contextlib.ExitStack()

    def __enter__(self) -> "Rig":
        with contextlib.ExitStack() as stack:
            if self.exclusive:
                stack.enter_context(hold_checkout(self.project.cache))
            if self.exclusive and self.device.gpu:
                stack.enter_context(hold_card(self.device.gpu.uuid))
            self._open = stack.pop_all()
        if self.card and self.card.has_unlisted_load():
            self.standing_warnings.add(NEIGHBOUR)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def prepare(self, jobs: Sequence[Job]) -> None:
        """Check every framework that the jobs need, so that a fault ends the run before it starts."""
        frameworks = sorted({job.case.suite.framework for job in jobs})
        for framework in frameworks:
            if hint := self._why_skip(framework, alone=len(frameworks) == 1):
                self.skipped[framework] = hint
                console.say(f"Skipping the PyTorch twin: {hint}.")
            else:
                self.announce(framework)

    def announce(self, framework: str) -> dict[str, str]:
        facts = self.facts(framework)
        console.say(f"Using {facts['framework']} on {self.device}; CPU threads: {facts['threads']}.")
        return facts

    def skips(self, case: Case) -> str | None:
        return self.skipped.get(case.suite.framework)

    def facts(self, framework: str) -> dict[str, str]:
        """All that could explain a change in a result."""
        return self._start(framework).facts

    @contextlib.contextmanager
    def worker(self, framework: str, models: Path, timeout: float | None = None) -> Iterator[Worker]:
        """A fresh process that has imported the framework and has not touched the device."""
        with self._start(framework).server.worker(timeout or self.timeout) as worker:
            worker.call("session.load", framework=framework, device=self.device.kind, models=str(models))
            yield worker

    @contextlib.contextmanager
    def built(self, case: Case, models: Path, **changes: Any) -> Iterator[tuple[Worker, dict[str, Any]]]:
        """A fresh process that has built the case, and the workload's counts and flags."""
        if hint := self.skips(case):
            raise Fault("unsupported", hint)
        with self.worker(case.suite.framework, models) as worker:
            ask_to_build(worker, case, **changes)
            yield worker, worker.answer()

    def _why_skip(self, framework: str, alone: bool) -> str | None:
        if framework != "torch" or (alone and self.python):
            return None
        if self.python:
            return "with your own interpreter, run it by itself with -b torch"
        if not environments.has_torch_extra():
            return 'install the extra with `make torch`, or `pip install ".[torch]"`'
        if self.device.gpu and not alone and not environments.TORCH_GPU.is_built(self.project.cache):
            return "run `mxbench run -b torch` once, to install its CUDA environment (3 GB)"
        return None

    def _interpreter(self, framework: str) -> Path:
        if self.python:
            return self.python
        if framework == "mxnet":
            return environments.MXNET[self.device.kind].python(self.project.cache)
        return environments.TORCH_GPU.python(self.project.cache) if self.device.gpu else Path(sys.executable)

    def _start(self, framework: str) -> _Ready:
        if framework not in self._ready:
            server = Server(self._interpreter(framework), self.environ, framework if self.forks else None)
            self._open.callback(server.close)
            try:
                with server.worker(START_SECONDS) as worker:
                    facts = worker.call("session.probe", framework=framework, device=self.device.kind)
            except Fault as fault:
                raise UserError(str(fault) if fault.kind == "input" else f"{framework}: {fault}") from fault
            self._ready[framework] = _Ready(server, {**self._machine_facts(), **facts})
        return self._ready[framework]

    def _machine_facts(self) -> dict[str, str]:
        facts = {
            "cpu": cpu_model(),
            "kernel": platform.release(),
            **describe_settings(self.environ, self.device),
        }
        if (gpu := self.device.gpu) and self.card:
            facts.update(card=gpu.name, card_id=gpu.short_id, driver_cuda=gpu.cuda, **self.card.facts())
        return facts


def ask_to_build(worker: Worker, case: Case, **changes: Any) -> None:
    arguments = {**case.suite.arguments, **case.params, **changes}
    worker.ask("session.build", workload=case.suite.workload or case.suite.name, arguments=arguments)
