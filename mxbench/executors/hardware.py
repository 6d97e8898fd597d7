"""What a command runs on: one device, or a pool."""

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ..core import console
from ..core.errors import UserError
from ..machine.device import Device, Gpu, asks_for_several
from ..machine.identity import describe_machine
from ..machine.physical_cores import ONE_CORE, physical_cores, share_out
from ..sampling.launcher import Launcher
from ..sampling.settings import worker_environ
from ..subject.environments import Environment
from ..subject.matrix_cards import devices_of
from ..subject.project import Project
from .cards import Cards, Post
from .launcher import PoolLauncher
from .slurm import Request, Slurm
from .tasks import Pool

UNSEEN_CARD = Gpu("the cluster's cards", uuid="", cuda="0.0", capability="0.0", visible_as="")


@dataclass(frozen=True)
class Hardware:
    device: Device  # in a pool, one that stands for all in the choice of environments and sizes
    machine: Mapping[str, str]  # likewise; a pool's results name their own
    pool: Pool | None = None

    @property
    def machines(self) -> list[Mapping[str, str]]:
        """A cluster's are known only once its jobs have run."""
        return list(self.pool.machines.values()) if self.pool else [self.machine]

    def held(self) -> contextlib.AbstractContextManager[object]:
        """A single device is held by its launcher."""
        return self.pool or contextlib.nullcontext()

    def launcher(
        self, environment: Environment, overrides: Mapping[str, str] | None = None, timeout: float | None = None
    ) -> Launcher:
        if self.pool:
            return PoolLauncher(self.pool, self.device, environment, overrides, timeout)
        return Launcher(environment.project, self.device, environment, overrides, timeout)


def choose_hardware(
    project: Project,
    request: str | None,
    name: str | None,
    environ: Mapping[str, str] = os.environ,
    own: Mapping[str, str] | None = None,
) -> Hardware:
    """`request` is as for --device, `name` as for --machine, and `own` as for `devices_of`."""
    return _hardware(project, devices_of(project, request, own), name, asks_for_several(request, environ), environ)


def each_machine(project: Project, request: str | None, name: str | None) -> list[Hardware]:
    """As `choose_hardware`, but with unequal cards apart."""
    devices = devices_of(project, request)
    _check_name(devices, name)
    return [
        _hardware(
            project, [each for each in devices if str(each) == model], name, asks_for_several(request), os.environ
        )
        for model in dict.fromkeys(map(str, devices))
    ]


def _hardware(
    project: Project, devices: Sequence[Device], name: str | None, by_model: bool, environ: Mapping[str, str]
) -> Hardware:
    """A request for several cards names its machines `by_model` however many it finds, so that a history does not
    split when one is added or lost."""
    if len(devices) == 1:
        return Hardware(devices[0], describe_machine(devices[0], name, by_model))
    _check_name(devices, name)
    posts = _posts(devices, name, int(worker_environ(environ, devices[0])["OMP_NUM_THREADS"]))
    return Hardware(posts[0].device, posts[0].machine, Cards(project.cache, posts))


def cluster(project: Project, request: Request, name: str | None) -> Hardware:
    device = Device(UNSEEN_CARD if request.kind == "gpu" else None)
    machine = {**describe_machine(device, name, is_one_of_many=True), "cpu": "the cluster's"}
    return Hardware(device, machine, Slurm(project.cache, request, name))


def _check_name(devices: Sequence[Device], name: str | None) -> None:
    models = dict.fromkeys(map(str, devices))
    if len(models) > 1 and (name or os.environ.get("MXBENCH_MACHINE")):
        raise UserError(
            f"Unequal cards ({', '.join(models)}) are separate machines, and cannot have one name. "
            "Leave out --machine and MXBENCH_MACHINE, or choose equal cards."
        )


def _posts(devices: Sequence[Device], name: str | None, threads: int) -> list[Post]:
    cores = physical_cores()
    shares = share_out(cores, len(devices), threads)
    if len(shares) < len(devices):
        seen = [str(device) for device in devices]
        # One of each model first, since a model that is left out is a whole machine.
        ranked = sorted(range(len(devices)), key=lambda i: seen[:i].count(seen[i]))
        console.warn(
            f"Using {len(shares)} of {len(devices)} cards: each needs {threads} of the {len(cores)} cores to itself. "
            f"Left out: {', '.join(seen[i] for i in ranked[len(shares) :])}."
        )
        devices = [devices[i] for i in sorted(ranked[: len(shares)])]
    has_one_core = len(cores) // len(shares) == 1
    if has_one_core:
        console.warn(ONE_CORE)
    return [
        Post(replace(device, has_one_core=has_one_core), describe_machine(device, name, is_one_of_many=True), cpus)
        for device, cpus in zip(devices, shares, strict=True)
    ]
