"""What `mxbench doctor` tries in a worker."""

from __future__ import annotations

import importlib.util

from . import frameworks
from .cupti import Tracer
from .session import Session


def convolve(session: Session) -> str | None:
    """Run one convolution, in the first framework that is installed, and return its name. cuDNN loads most of itself
    only then, so no lesser kernel shows that it is broken."""
    name = next(filter(importlib.util.find_spec, ("mxnet", "torch")), None)
    if name:
        frameworks.load(name).convolve(session.device)  # type: ignore[attr-defined]
    return name


def trace(session: Session) -> None:
    session.tracer = Tracer()
