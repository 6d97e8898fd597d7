"""Setting the two sides up: their environments and their builds."""

import contextlib
from collections.abc import Mapping
from dataclasses import dataclass

from ..executors.hardware import Hardware
from ..machine.device import Device
from ..machine.locks import hold_devices, share_checkout
from ..sampling.launcher import Launcher
from ..subject.git import Revision
from ..subject.matrix import choose_environments
from ..subject.pinned import Choice
from ..subject.project import Project


@dataclass(frozen=True)
class Wanted:
    """What the user asked of one side."""

    revision: Revision | None  # None is the working tree
    hardware: Hardware
    mxnet: Choice
    overrides: Mapping[str, str]

    @property
    def device(self) -> Device:
        return self.hardware.device


def open_launchers(
    project: Project, base: Wanted, head: Wanted, timeout: float | None, stack: contextlib.ExitStack
) -> list[tuple[Launcher, Launcher]]:
    """The base's and the head's, for each environment of the matrix."""
    stack.enter_context(head.hardware.pool or hold_devices(project.cache, [base.device, head.device]))
    seat = stack.enter_context(share_checkout(project.cache))
    bases, heads = (choose_environments(project, side.device, side.mxnet) for side in (base, head))
    launchers = []
    for number in range(max(len(bases), len(heads))):  # a side's own interpreter stands against each
        first = base.hardware.launcher(bases[number % len(bases)], base.overrides, timeout)
        environment = heads[number % len(heads)]
        if environment.installs and first.environment.installs and base.revision != head.revision:
            environment = environment.in_seat(seat).further(1)
        second = head.hardware.launcher(environment, head.overrides, timeout)
        if (base.mxnet, base.device, first.environ) == (
            head.mxnet,
            head.device,
            second.environ,
        ) and not environment.installs:
            second = first  # workers of two parents have two layouts in memory, which could favour one side throughout
        launchers.append((stack.enter_context(first), first if second is first else stack.enter_context(second)))
    return launchers
