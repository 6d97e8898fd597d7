"""Building a case. This is the one place that chooses between the two kinds of benchmark."""

from __future__ import annotations

from typing import Any, Mapping

from ..core.benchmark import Case
from ..core.ordinary_benchmark import OrdinaryBenchmark
from . import ordinary, steps
from .session import Built, Session


def build(session: Session, case: Case, attributes: Mapping[str, Any], folder: str) -> Built:
    """Build a case, and make it the session's. `attributes` override the benchmark's own, as with `asv run -a`, and
    `folder` is for one that needs a current folder of its own."""
    if isinstance(case.benchmark, OrdinaryBenchmark):
        return ordinary.build(session, case, attributes, folder)
    return steps.build(session, case.benchmark, case.params)
