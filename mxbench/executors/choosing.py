"""Choosing the executors for a command, and the environments that run on each."""

import contextlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..core import console
from ..core.errors import UserError
from ..machine.device import Device, asks_for_several, choose_devices
from ..machine.identity import describe_machine
from ..machine.physical_cores import ONE_CORE, physical_cores, share_out
from ..sampling.scheduler import grouped
from ..sampling.settings import worker_environ
from ..store.folder import check_machine
from ..subject.environments import Environment
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import card_settings, devices_of, with_setting
from ..subject.pinned import Choice
from ..subject.project import Project
from ..subject.stock_names import stock_machine
from .cards import Cards, Share
from .executor import Executor
from .inline import Inline


@dataclass(frozen=True)
class Placement:
    """An executor, and those of the matrix's environments that run on it."""

    executor: Executor
    environments: Sequence[Environment]


def place_environments(
    project: Project,
    executor_for: Callable[[Mapping[str, str]], Executor],
    mxnet: Choice = None,
    specs: Sequence[str] | None = None,
) -> list[Placement]:
    """Set a command up. The matrix can name cards, so each such setting gets its executor. `specs` are asv's -E."""
    found = []
    for setting in card_settings(project):
        executor = executor_for(setting)
        environments = choose_environments(project, executor.device, mxnet, specs=specs or ())
        found.append(Placement(executor, with_setting(project, setting, environments)))
    return [placement for placement in found if placement.environments]


def choose_executor(
    project: Project,
    request: str | None,
    name: str | None,
    own: Mapping[str, str] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Executor:
    """Choose one device or several cards. `request` is --device, `name` --machine, and `own` as for `devices_of`."""
    return _executor(project, devices_of(project, request, own), name, asks_for_several(request, environ), environ)


def first_device(project: Project, request: str | None, own: Mapping[str, str] | None = None) -> Inline:
    """Give an executor for work that measures nothing, for which any one of the devices will do."""
    return Inline(project.cache, devices_of(project, request, card_settings(project)[0] if own is None else own)[0])


def each_machine(project: Project, request: str | None, name: str | None) -> list[Executor]:
    """Choose as `choose_executor` does, but with an executor for each model of card."""
    devices, by_model = devices_of(project, request), asks_for_several(request)
    _check_name(devices, name)
    return [_executor(project, equal, name, by_model, os.environ) for equal in grouped(devices, str)]


def _executor(
    project: Project, devices: Sequence[Device], name: str | None, by_model: bool, environ: Mapping[str, str]
) -> Executor:
    """Make the executor for these devices. A request for several cards names its machines `by_model` however many it
    finds, so that a history does not split when one is added or lost."""
    if len(devices) == 1:
        return Inline(project.cache, devices[0], machine_of(project, devices[0], name, by_model))
    _check_name(devices, name)
    threads = int(worker_environ(environ, devices[0])["OMP_NUM_THREADS"])
    return Cards(project.cache, _shares(project, devices, name, threads))


def machine_of(project: Project, device: Device, name: str | None, is_one_of_many: bool = False) -> dict[str, str]:
    """Describe the machine under which a device's results are stored. Unless the user names one, or ours has results
    already, a history that stock asv has begun here goes on. That was measured on the device that a process gets when
    nothing chooses one."""
    machine = describe_machine(device, name, is_one_of_many)
    if name or os.environ.get("MXBENCH_MACHINE") or (project.results / machine["machine"]).exists():
        return machine
    unchosen = {key: value for key, value in os.environ.items() if key != "CUDA_VISIBLE_DEVICES"}
    with contextlib.suppress(UserError):  # the driver does not start, or our results there are from another device
        if (stock := stock_machine(project.results)) and _model(choose_devices("auto", unchosen)[0]) == _model(device):
            check_machine(project.results, adopted := {**machine, "machine": stock.name})
            return adopted
    return machine


def _model(device: Device) -> str | None:
    return device.gpu.name if device.gpu else None


def _check_name(devices: Sequence[Device], name: str | None) -> None:
    models = dict.fromkeys(map(str, devices))
    if len(models) > 1 and (name or os.environ.get("MXBENCH_MACHINE")):
        raise UserError(
            f"Unequal cards ({', '.join(models)}) are separate machines, and cannot have one name. "
            "Leave out --machine and MXBENCH_MACHINE, or choose equal cards."
        )


def _shares(project: Project, devices: Sequence[Device], name: str | None, threads: int) -> list[Share]:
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
        Share(_among(device, devices, has_one_core), machine_of(project, device, name, is_one_of_many=True), cpus)
        for device, cpus in zip(devices, shares, strict=True)
    ]


def _among(device: Device, held: Sequence[Device], has_one_core: bool) -> Device:
    """Let a device borrow only cards that the executor holds."""
    spare = tuple(gpu for other in held if other != device for gpu in other.gpus)
    return replace(device, has_one_core=has_one_core, spare=spare, holds_spare=True)
