"""Building a case. This is the one place that chooses between the kinds of benchmark."""

from __future__ import annotations

from typing import Any, Mapping

from ..core.benchmark import Benchmark, Case
from ..core.ordinary_benchmark import OrdinaryBenchmark
from ..core.statement import StatementBenchmark
from . import ordinary, statement, steps
from .session import Built, Session


def build(session: Session, case: Case, attributes: Mapping[str, Any], folder: str) -> Built:
    """Build a case, and make it the session's. `attributes` override the benchmark's own, as with `asv run -a`, and
    `folder` is for one that needs a current folder of its own."""
    if isinstance(case.benchmark, OrdinaryBenchmark):
        return ordinary.build(session, case, attributes, folder)
    if isinstance(case.benchmark, StatementBenchmark):
        return statement.build(session, case.benchmark)
    return steps.build(session, case.benchmark, case.params)


def import_shared(session: Session, benchmark: Benchmark, folder: str) -> None:
    """Import in a parent what a benchmark's `shared_import` names. `folder` is empty."""
    if isinstance(benchmark, StatementBenchmark):
        statement.run_imports(benchmark)
    else:
        ordinary.import_module(session, benchmark.shared_import, folder)
