"""The cards that the configuration's matrix chooses, through CUDA_VISIBLE_DEVICES."""

import os
from collections.abc import Mapping, Sequence

from asv import environment as asv_environment

from ..core.errors import UserError
from ..machine.device import Device, choose_device, choose_devices, requested_device
from . import config
from .environments import Environment
from .project import Project

VISIBLE = "CUDA_VISIBLE_DEVICES"


def card_settings(project: Project) -> list[dict[str, str]]:
    """Return each distinct setting of the variable among the environments. It is empty for one that sets none."""
    conf, values = project.config, list[str | None]()
    if conf.environment_type != "existing":  # for which asv ignores the matrix
        with config.as_asv_runs(project.root):
            for entries in asv_environment.iter_matrix(conf.environment_type, conf.pythons, conf):
                variables = {
                    name: value for (_, name), value in asv_environment._parse_matrix_entries(entries)[2].items()
                }
                if "MXBENCH_DEVICE" in variables:
                    raise UserError(f'In "matrix", choose the device with {VISIBLE} and not with MXBENCH_DEVICE.')
                values.append(variables.get(VISIBLE))
    return [{} if value is None else {VISIBLE: value} for value in dict.fromkeys(values or [None])]


def with_setting(
    project: Project, setting: Mapping[str, str], environments: Sequence[Environment]
) -> list[Environment]:
    """Return those that run under this one of `card_settings`. One that is not from the matrix goes with the first."""
    values = [each.get(VISIBLE) for each in card_settings(project)]

    def value_of(environment: Environment) -> str | None:
        return value if (value := environment.variables.get(VISIBLE)) in values else values[0]

    return [environment for environment in environments if value_of(environment) == setting.get(VISIBLE)]


def devices_of(project: Project, request: str | None, own: Mapping[str, str] | None = None) -> list[Device]:
    """Choose the devices among the cards that the matrix leaves. `request` is as for --device, and `own` stands in for
    the matrix's setting."""
    setting = _only_setting(project) if own is None else own
    if VISIBLE not in setting:
        return choose_devices(request)
    where = f'{VISIBLE}={setting[VISIBLE]!r}, from "matrix" or a side\'s own variables'
    if "," in setting[VISIBLE].strip(", ") and requested_device(request) in ("auto", "gpu"):
        raise UserError(f"A case runs on one card, and {where}, names several. Choose with --device gpu:N or gpu:all.")
    try:
        return choose_devices(request, {**os.environ, **setting})
    except UserError as error:
        raise UserError(f"Under {where}: {error}") from error


def device_of(project: Project, request: str | None, own: Mapping[str, str] | None = None) -> Device:
    """Choose as `devices_of` does, for a command that takes only one device."""
    setting = _only_setting(project) if own is None else own
    devices = devices_of(project, request, setting)
    return devices[0] if len(devices) == 1 else choose_device(request, {**os.environ, **setting})  # which refuses


def _only_setting(project: Project) -> dict[str, str]:
    first, *others = card_settings(project)
    if others:
        raise UserError(
            f'"matrix" has several values of {VISIBLE}, and this command works on one device. `mxbench run` and '
            f"`asv run` measure each; `mxbench gate` takes --base-env and --head-env {VISIBLE}=VALUE in their place."
        )
    return first
