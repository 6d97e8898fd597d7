"""The place in which an executor does a task."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from ..core.benchmark import Job
from ..machine.device import Device
from ..machine.nvml import card_of
from ..sampling.launcher import Launcher
from ..sampling.scheduler import Outlook
from ..sampling.target import Target


class Slot:
    """A device in the command's own process, where the command's launchers serve as they are."""

    def __init__(self, device: Device, machine: Mapping[str, str]) -> None:
        self.device, self.machine = device, machine
        self.report: Callable[[Outlook], object] = lambda _: None  # how far the present task has come

    def launchers(self, given: Sequence[Launcher]) -> list[Launcher]:
        """Give the launchers that stand for the command's here. A task names all that it needs at once."""
        return list(given)

    def targets(self, given: Sequence[Target], jobs: Sequence[Job] = ()) -> list[Target]:
        """Give the command's targets as they run here, with the frameworks of those jobs checked."""
        launchers = self.launchers([target.launcher for target in given])
        for launcher in launchers:
            launcher.prepare(jobs)
        return [replace(target, launcher=launcher) for target, launcher in zip(given, launchers, strict=True)]


class RemoteSlot(Slot):
    """A device in another process, which keeps its launchers from task to task. It builds and installs nothing."""

    def __init__(self, device: Device, machine: Mapping[str, str]) -> None:
        super().__init__(device, machine)
        self._standing_warnings = standing_warnings(device)
        self._launchers: dict[str, Launcher] = {}

    def launchers(self, given: Sequence[Launcher]) -> list[Launcher]:
        for unwanted in self._launchers.keys() - {launcher.id for launcher in given}:
            self._launchers.pop(unwanted).close()
        for launcher in given:
            if launcher.id not in self._launchers:
                self._launchers[launcher.id] = launcher.on(self.device)
                self._launchers[launcher.id].standing_warnings |= self._standing_warnings
        return [self._launchers[launcher.id] for launcher in given]

    def close(self) -> None:
        with contextlib.suppress(KeyboardInterrupt):
            self.launchers([])


def standing_warnings(device: Device) -> set[str]:
    """Survey the cards, and warn of a load on the first that NVML does not list. Call it before any work of ours
    starts there."""
    for gpu in device.spare:
        card_of(gpu).survey(waits=False)
    return card_of(device.gpu).survey() if device.gpu else set()
