"""asv's view of our environments."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from asv import environment

from ..environments import environment_name, find_python
from ..errors import UserError
from ..machine.device import Device


class Environment(environment.Environment):
    """The pinned MXNet wheel for the device, or an existing interpreter.

    Nothing is installed for a commit: workers load its bench_models from an exported folder. So, unlike in
    stock asv, an existing environment can run a range of commits, and its results are stored.
    """

    tool_name = "mxbench"

    def __init__(self, conf: Any, device: Device, own: Path | None) -> None:
        self.own, self.commit = own, ""
        self._name = environment_name(device.kind, own)
        self._requirements: dict[str, str] = {}
        super().__init__(conf, "3", {}, {})

    @property
    def name(self) -> str:
        return self._name

    def create(self) -> None:
        """A Rig builds what it needs when it needs it: the PyTorch twin needs no MXNet."""

    def install_project(self, conf: Any, repo: Any, commit_hash: str) -> None:
        self.commit = commit_hash


def choose_environments(conf: Any, specs: Sequence[str] | None, device: Device) -> Iterator[Environment]:
    """From asv's -E and --python."""
    for spec in specs or [Environment.tool_name]:
        kind, _, python = spec.partition(":")
        if spec in (Environment.tool_name, environment_name(device.kind, None)):
            yield Environment(conf, device, None)
        elif kind in ("existing", ""):
            yield Environment(conf, device, find_python(python or "same"))
        else:
            raise UserError(f"There is no environment {spec!r}. Leave out -E, or use -E existing:PATH/bin/python.")
