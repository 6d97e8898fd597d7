"""What the cases of one round share, because it is slow to start.

On a card, one process builds case after case, since the card takes seconds to open in each. The ordinary benchmarks of
one module share a parent, which imports it once and forks a fresh worker for each case.
"""

import contextlib
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

from ..core.benchmark import ANY_FRAMEWORK, Case
from ..core.errors import UserError
from ..subject.code import Code
from ..worker import forking, session
from .launcher import Launcher, check_origin
from .workers import EXIT_SECONDS, Fault, Server, Worker


def can_share(launcher: Launcher, case: Case) -> bool:
    """Tell whether a case may follow others in one process. On the CPU a process is cheap, and what malloc has seen
    before would change a case's time."""
    return bool(launcher.card) and case.benchmark.shares_process and not launcher.why_not(case)


def can_share_a_parent(launcher: Launcher, case: Case, code: Code) -> bool:
    benchmark = case.benchmark
    if launcher.always_forks:
        return benchmark.framework == ANY_FRAMEWORK
    is_allowed = launcher.project.config.launch_method != "spawn"
    return (
        is_allowed and bool(benchmark.shared_import) and (code, benchmark.shared_import) not in launcher.unfit_to_fork
    )


def sharing_key(launcher: Launcher, case: Case, code: Code) -> Hashable:
    """Return a value that is equal for the cases which can share a process or a parent."""
    return launcher, case.benchmark.framework, "" if launcher.always_forks else case.benchmark.shared_import, code


class SharedProcess:
    """It is started when it is first needed, and anew after a fault or for another framework, module or commit."""

    def __init__(self) -> None:
        self._stack = contextlib.ExitStack()
        self._open: tuple[Hashable, Worker | Server] | None = None
        self._is_used = False
        self.was_fresh = True  # whether the latest case had nothing in common with another

    def open(self, launcher: Launcher, case: Case, code: Code, only_traces: bool = False) -> None:
        """Have a process begin to open the card or to import the module, unless one is there. Another can do so
        meanwhile. One that has been traced serves only a case that `only_traces`."""
        if self._open and isinstance(self._open[1], Worker) and self._open[1].is_spent and not only_traces:
            self.close()
        key = sharing_key(launcher, case, code)
        shares_a_process, shares_a_parent = can_share(launcher, case), can_share_a_parent(launcher, case, code)
        if not (shares_a_process or shares_a_parent) or (self._open and self._open[0] != key):
            self.close()
        if shares_a_process and not self._open:
            worker = self._stack.enter_context(launcher.worker(case.benchmark.framework, code))
            worker.begin(session.begin_sharing)
            self._open, self._is_used = (key, worker), False
        elif shares_a_parent and not self._open:
            self._open, self._is_used = (key, launcher.start_parent(case.benchmark, code, self._stack)), False

    @contextlib.contextmanager
    def built(
        self,
        launcher: Launcher,
        case: Case,
        code: Code,
        attributes: Mapping[str, Any] | None = None,
        only_traces: bool = False,
    ) -> Iterator[Worker]:
        """Do as `Launcher.built` does, with what can be shared."""
        self.was_fresh = True
        self.open(launcher, case, code, only_traces)
        if not self._open or isinstance(self._open[1], Server):
            with launcher.built(case, code, attributes, self._fit_parent(launcher, case, code)) as worker:
                yield worker
            return
        key, worker, self._open = self._open[0], self._open[1], None
        self.was_fresh, self._is_used = not self._is_used, True
        with self._stack.pop_all() as process:  # which ends it, unless all goes well
            launcher.build(worker, case, code)
            yield worker
            if not worker.is_spent:
                check_origin(worker, code)
            if _unloads(worker):
                self._open, self._stack = (key, worker), process.pop_all()

    def _fit_parent(self, launcher: Launcher, case: Case, code: Code) -> Server | None:
        """Return the parent that is open, unless its import has made it unfit to fork."""
        if not self._open or not isinstance(parent := self._open[1], Server):
            return None
        if not (self._is_used or launcher.always_forks or _is_fit_to_fork(launcher, parent)):
            launcher.unfit_to_fork.add((code, case.benchmark.shared_import))
            self.close()
            return None
        self.was_fresh, self._is_used = launcher.always_forks, True
        return parent

    def close(self) -> None:
        self._open = None
        with contextlib.suppress(Fault):  # it died between two cases, which costs neither
            self._stack.close()


def _unloads(worker: Worker) -> bool:
    """Drop a worker's case, and tell whether it is fit for another. A fault after tracing is not the case's."""
    has_traced = worker.is_spent
    try:
        return not worker.has_ended and worker.call(session.unload)
    except Fault:
        if not has_traced:
            raise
        return False


def _is_fit_to_fork(launcher: Launcher, parent: Server) -> bool:
    """Ask a first worker. An import that crashes or hangs is met again in an interpreter of its own, and reported."""
    mxnet_has_one_thread = launcher.is_single_threaded and parent.environ.get("OMP_NUM_THREADS") == "1"
    with contextlib.suppress(Fault, UserError), parent.worker(EXIT_SECONDS) as worker:
        return worker.call(forking.is_fit_to_fork, mxnet_has_one_thread)
    return False
