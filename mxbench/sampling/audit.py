"""Checking, around a timing, that the step did its work. mxbench/worker/audit.py has the method."""

import contextlib
from collections.abc import Iterator

from ..core.benchmark import Benchmark
from ..core.reason import Reason
from ..worker import audit
from .workers import Fault, Worker


def begin_audit(worker: Worker, suite: Benchmark, step: str) -> None:
    if suite.audit != "off":
        worker.call(audit.begin, step)


def finish_audit(worker: Worker, suite: Benchmark, step: str) -> set[str]:
    """Raises what it finds, or for a suite that only warns, returns it."""
    finding = worker.call(audit.finish, step) if suite.audit != "off" else None
    if finding and suite.audit == "fail":
        raise Fault(Reason.FAILED, f'{finding}. If that is meant, give the benchmark audit = "warn"').of(worker.side)
    return {f"The step {finding}."} if finding else set()


@contextlib.contextmanager
def audited(worker: Worker, suite: Benchmark, step: str, warnings: set[str]) -> Iterator[None]:
    begin_audit(worker, suite, step)
    yield
    warnings |= finish_audit(worker, suite, step)
