"""One process that builds case after case, because a card takes seconds to open in each."""

import contextlib
from collections.abc import Iterator
from typing import Any

from ..core.benchmark import Case
from ..subject.code import Code
from ..worker import reaching, session
from .launcher import Launcher
from .workers import Fault, Worker


def can_share(launcher: Launcher, case: Case) -> bool:
    """On the CPU a process is cheap, and what malloc has seen before would change a case's time."""
    return bool(launcher.card) and case.suite.shares_process


class SharedProcess:
    """It is started when it is first needed, and anew after a fault or for another framework or commit."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._open: tuple[object, Worker] | None = None
        self._is_used = False
        self.was_fresh = True  # whether the latest case was its process's first

    def open(self, launcher: Launcher, case: Case, code: Code) -> None:
        """Have a process begin to open the card, unless one is there. Another can do so meanwhile."""
        key = launcher, case.suite.framework, code
        if not can_share(launcher, case) or (self._open and self._open[0] != key):
            self.close()
        if can_share(launcher, case) and not self._open:
            worker = self._stack.enter_context(launcher.worker(case.suite.framework, code))
            worker.begin(session.begin_sharing)
            self._open, self._is_used = (key, worker), False

    @contextlib.contextmanager
    def built(self, launcher: Launcher, case: Case, code: Code, **changes: Any) -> Iterator[Worker]:
        """As `Launcher.built`."""
        self.was_fresh = True
        self.open(launcher, case, code)
        if not self._open:
            with launcher.built(case, code, **changes) as worker:
                yield worker
            return
        (key, worker), self._open = self._open, None
        self.was_fresh, self._is_used = not self._is_used, True
        with self._stack.pop_all() as process:  # which ends it, unless all goes well
            launcher.build_steps(worker, case, code, changes)
            yield worker
            if code.origin:
                code.origin.check(worker.call(session.imported_files), worker.call(reaching.files))
            if worker.call(session.unload):
                self._open, self._stack = (key, worker), process.pop_all()

    def close(self) -> None:
        self._open = None
        with contextlib.suppress(Fault):  # it died between two cases, which costs neither
            self._stack.close()
