"""Checking, around a timing, that the step did its work. mxbench/worker/audit.py has the method."""

from ..core.benchmark import Benchmark
from ..core.reason import Reason
from ..worker import audit
from .workers import Fault, Worker


def begin_audit(worker: Worker, benchmark: Benchmark, step: str) -> None:
    if benchmark.audit != "off":
        worker.call(audit.begin, step)


def finish_audit(worker: Worker, benchmark: Benchmark, step: str) -> set[str]:
    """Raise what the audit finds, or return it as a warning if the benchmark asks for that."""
    finding = worker.call(audit.finish, step) if benchmark.audit != "off" else None
    if finding and benchmark.audit == "fail":
        raise Fault(Reason.FAILED, f'{finding}. If that is meant, give the benchmark audit = "warn"').of(worker.side)
    return {f"The step {finding}."} if finding else set()
