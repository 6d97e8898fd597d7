"""Setting the two sides up: their environments and their builds."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..executors.executor import Executor
from ..machine.device import Device
from ..sampling.launcher import Launcher
from ..sampling.target import Sides, Target
from ..subject.git import Revision
from ..subject.matrix import choose_environments
from ..subject.pinned import Choice
from ..subject.project import Project

Launchers = tuple[Launcher, Launcher]  # the base's and the head's


@dataclass(frozen=True)
class Wanted:
    """What the user asked of one side."""

    revision: Revision | None  # None is the working tree
    device: Device
    mxnet: Choice
    overrides: Mapping[str, str]


def make_launchers(
    project: Project, executor: Executor, base: Wanted, head: Wanted, timeout: float | None
) -> list[Launchers]:
    """Make the base's and the head's for each environment of the matrix, with an executor that is entered."""
    bases, heads = (choose_environments(project, side.device, side.mxnet) for side in (base, head))
    launchers = []
    for number in range(max(len(bases), len(heads))):  # a side's own interpreter stands against each
        first = executor.launcher(bases[number % len(bases)], base.overrides, timeout, base.device)
        second = executor.launcher(heads[number % len(heads)], head.overrides, timeout, head.device)
        installs = second.environment.installs
        if installs and first.environment.installs and base.revision != head.revision:
            second = executor.launcher(second.environment.further(1), head.overrides, timeout, head.device)
        if not installs and (base.mxnet, base.device, first.environ) == (head.mxnet, head.device, second.environ):
            second = first  # workers of two parents have two layouts in memory, which could favour one side throughout
        launchers.append((first, second))
    return launchers


def build_sides(launchers: Launchers, base: Revision | None, head: Revision | None) -> Sides:
    first, second = launchers
    return Target(first, first.use(base), "base"), Target(second, second.use(head), "head")
