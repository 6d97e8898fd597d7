"""The environments that the configuration's matrix and the user's flags ask for."""

import os
import re
import sys
from collections.abc import Sequence
from pathlib import Path

from asv import environment as asv_environment

from ..core import console
from ..core.errors import UserError
from ..machine.device import Device
from . import config, pinned
from .building import WithPinnedMXNet
from .environments import Built, Environment, Existing, Pinned
from .project import Project
from .stock_names import name_in_asv, stock_interpreter, stock_python


def choose_environments(
    project: Project, device: Device, choice: pinned.Choice = None, specs: Sequence[str] = ()
) -> list[Environment]:
    """List the environments of the configuration's matrix. `specs` are as for asv's -E."""
    if interpreters := [spec.partition(":")[2] or "same" for spec in specs if spec.split(":")[0] in ("existing", "")]:
        named = [env for path in interpreters for env in choose_environments(project, device, pinned.find_python(path))]
        others = [spec for spec in specs if spec.split(":")[0] not in ("existing", "")]
        return named + (choose_environments(project, device, specs=others) if others else [])
    kind, own = project.config.environment_type, choice if isinstance(choice, Path) else None
    if isinstance(choice, pinned.Release) and (kind != config.PINNED_TYPE or project.is_mxnet):
        why = (
            "the subject is MXNet itself"
            if project.is_mxnet
            else f'{project.config_name} chooses the packages, in "matrix"'
        )
        raise UserError(f"{choice} cannot be put in here, since {why}.")
    if not project.is_built_in and (own or (kind == "existing" and not specs)):
        return [Existing(project, own or _usual_interpreter(project))]
    in_the_matrix = [project.config.matrix.get(key) or () for key in ("env", "env_nobuild")]
    if (
        os.environ.get("PYTHONPATH") or any("PYTHONPATH" in names for names in in_the_matrix)
    ) and not project.is_built_in:
        console.warn("PYTHONPATH is not passed on to the benchmarks, as in asv. ASV_PYTHONPATH would be.")
    with config.as_asv_runs(project.root):
        found = _with_pinned_mxnet(project, device, choice) if kind == config.PINNED_TYPE else _from_asv(project, specs)
    if kind == config.PINNED_TYPE and (unknown := set(specs) - {kind, *(env.name for env in found)}):
        raise UserError(f"There is no environment {min(unknown)!r}. Leave out -E, or use -E existing:PATH/bin/python.")
    if kind == config.PINNED_TYPE and specs and kind not in specs:
        return [env for env in found if env.name in specs]
    return found


def _usual_interpreter(project: Project) -> Path:
    """Choose the interpreter for the type `existing`. asv takes its own, and the user's asv may not be ours."""
    ours = Path(sys.executable)
    has_results = name_in_asv(ours, project.results) or any(
        project.results.glob(f"*/*-{pinned.name_of_own(ours)}.json")
    )
    if has_results or not (stored := stock_interpreter(project.results)):
        return ours
    console.say(f"Using {stored}, in which this machine has its results. --python names another.")
    return stored


def _go_on_with_the_stored_python(project: Project) -> None:
    """Without "pythons", asv takes the version that it runs on itself, which may have been another than ours."""
    conf, file = project.config, project.config_file
    if (
        not file.is_file()
        or conf.pythons != config.DEFAULTS["pythons"]
        or "pythons" in config.keys_in(file.read_bytes())
    ):
        return
    stored = stock_python(project.results, conf.environment_type)
    if stored and any(asv_environment.get_environments(conf, [f"{conf.environment_type}:{stored}"], verbose=False)):
        console.say(f'Using Python {stored}, in which this machine has its results. "pythons" can name another.')
        conf.pythons = [stored]


def _with_pinned_mxnet(project: Project, device: Device, choice: pinned.Choice) -> list[Environment]:
    conf, found = project.config, list[Environment]()
    pythons = [""] if conf.pythons == config.DEFAULTS["pythons"] else conf.pythons
    for entries in asv_environment.iter_matrix(config.PINNED_TYPE, pythons, conf):
        python, requirements, tagged = asv_environment._parse_matrix_entries(entries)
        if isinstance(choice, pinned.Release) and any(re.match(r"(pip\+)?mxnet", name) for name in requirements):
            raise UserError(
                f'{choice} cannot be put in here, since "matrix" in {project.config_name} chooses the MXNet.'
            )
        if project.is_built_in:
            variables = {name: value for (_, name), value in tagged.items()}
            found.append(Pinned(project, device, choice, python, requirements, variables))
        else:
            mxnet = pinned.mxnet_for(choice, device)
            asv = WithPinnedMXNet(conf, mxnet, python or pinned.PYTHONS[0], requirements, tagged, choice is not None)
            found.append(Built(project, asv))
    if not found:
        raise UserError(f'"exclude" in {project.config_name} leaves no environment.')
    return found


def _from_asv(project: Project, specs: Sequence[str]) -> list[Environment]:
    conf = project.config
    config.import_plugins(conf)
    if remedy := config.what_to_install(specs or [conf.environment_type]):
        raise UserError(remedy)
    os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", os.defpath), str(Path(sys.executable).parent)])
    if not specs:
        _go_on_with_the_stored_python(project)
    in_the_matrix = asv_environment.get_environments(conf, None, verbose=False) if specs else ()
    asvs_names = {Built(project, env).name: env.name for env in in_the_matrix}
    found = list(asv_environment.get_environments(conf, [asvs_names.get(s, s) for s in specs], verbose=False))
    missing = [] if specs else [python for python in conf.pythons if python not in {env.python for env in found}]
    if not found or (missing and not conf.exclude):
        raise UserError(
            f"asv cannot make an environment of the type {' or '.join(specs) or conf.environment_type!r} for Python "
            f'{", ".join(missing or conf.pythons)} here. Install them, or change "environment_type" or "pythons".'
        )
    return [Built(project, env) for env in found]
