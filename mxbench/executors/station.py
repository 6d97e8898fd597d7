"""The far end of a pool: a process with one card, which keeps its launchers from task to task."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ..machine.device import Device
from ..machine.nvml import NEIGHBOUR, Card
from ..sampling.launcher import Launcher
from ..subject.code import Code
from ..subject.environments import Environment
from ..subject.git import Revision


@dataclass(frozen=True)
class Build:
    """All that a station needs to run one version of the subject. It builds and installs nothing itself."""

    launcher: str  # equal for builds that share one
    environment: Environment
    overrides: Mapping[str, str]
    timeout: float | None
    revision: Revision | None
    code: Code | None  # None where it was not built
    has_failed: bool = False  # to build


class Station:
    def __init__(self, device: Device, machine: Mapping[str, str]) -> None:
        self.device, self.machine = device, machine
        self._standing_warnings: set[str] = (
            {NEIGHBOUR} if device.gpu and Card(device.gpu).has_unlisted_load() else set()
        )
        self._launchers: dict[str, Launcher] = {}
        self._codes: dict[tuple[str, Revision | None], Code] = {}

    def open(self, builds: Sequence[Build]) -> list[Launcher]:
        """Those of earlier tasks are closed, unless they are among these."""
        for key in self._launchers.keys() - {build.launcher for build in builds}:
            self._launchers.pop(key).__exit__()
        for build in (build for build in builds if build.launcher not in self._launchers):
            environment = build.environment.on(self.device)
            launcher = Launcher(
                environment.project, self.device, environment, build.overrides, build.timeout, exclusive=False
            )
            launcher.standing_warnings = self._standing_warnings
            self._launchers[build.launcher] = launcher
        return [self._launchers[build.launcher] for build in builds]

    def code(self, build: Build) -> Code:
        """The same object in every task, so that a launcher finds again what it has started for it."""
        assert build.code
        return self._codes.setdefault((build.launcher, build.revision), build.code) if build.revision else build.code

    def close(self) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            self.open([])
