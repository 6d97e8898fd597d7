"""Whichever libraries a benchmark has imported, as a `Framework`. This imports none of them."""

from __future__ import annotations

import platform
import re
from typing import Any, Callable, Mapping

from ..libraries import installed
from .waiting import drain as drain


def probe(device: str) -> dict[str, str]:
    versions = {name: dist.version for name, dist in installed(r"numpy|torch|(mxnet|cupy)(-.*)?").items()}
    return {"framework": f"Python {platform.python_version()}", **dict(sorted(versions.items()))}


class Named:
    """A framework that a `Steps` names, and that has no module in this package. The name is only a label."""

    drain = staticmethod(drain)

    def __init__(self, name: str) -> None:
        self._name = name

    def probe(self, device: str) -> dict[str, str]:
        """Report the version of the package of that name, or of one such as cupy-cuda12x or warp-lang."""
        found = installed(re.escape(self._name.lower().replace("_", "-")) + r"(-.*)?")
        version = found[min(found)].version if found else ""
        return {**probe(device), "framework": f"{self._name} {version}".strip()}

    def wait(self, arrays: Mapping[str, Any]) -> None:
        drain()

    def queueing_clock(self) -> Callable[[], float] | None:
        return None

    def open_device(self, device: str) -> None:
        """Leave it to the benchmark to open the card."""

    def modes(self) -> object:
        """Return a value that equals no other: with unknown switches and pools, no process is fit for a second case."""
        return object()

    def release(self, device: str) -> None:
        """Do nothing, since the process ends with its case."""
