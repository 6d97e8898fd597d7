"""The little that the instrument needs from a framework."""

from __future__ import annotations

import importlib
import threading
from typing import Any, Callable, Mapping, Protocol

from ...core.benchmark import ANY_FRAMEWORK
from ...core.errors import BadInput
from . import loaded, waiting

KNOWN = ("mxnet", "torch", "onnxruntime")  # each has a module here, which imports it


class Framework(Protocol):
    """A known framework is a module of this package, and any other a `loaded.Named`. The module `loaded`, which
    serves ordinary benchmarks, has only `probe` and `drain`."""

    def probe(self, device: str) -> dict[str, str]:
        """Run a kernel, or raise BadInput with the remedy. Returns facts about the build."""

    def wait(self, arrays: Mapping[str, Any]) -> None:
        """Return when these arrays are computed."""

    def drain(self) -> object:
        """Return when all queued work is done, whichever library queued it."""

    def queueing_clock(self) -> Callable[[], float] | None:
        """Give a clock that runs while Python queues work on the CPU, or None where a call does the work itself."""

    def open_device(self, device: str) -> None:
        """Create the card's context, as a case's first array would."""

    def modes(self) -> object:
        """Read the switches that hold for the whole process, and change what a step computes or how."""

    def release(self, device: str) -> None:
        """Give the pool's free memory back to the card."""


def load(name: str) -> Framework:
    if not isinstance(name, str) or not name.strip():
        raise BadInput(f'A benchmark\'s framework must be a name, such as "mxnet" or "jax", and not {name!r}.')
    threading.setprofile(waiting.jax_on_the_cpu.name_this_threads_stream)
    if name not in (*KNOWN, ANY_FRAMEWORK):
        return loaded.Named(name)
    module: Any = importlib.import_module(f"{__package__}.{name}")
    return module
