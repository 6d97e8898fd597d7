"""`mxbench selftest`"""

import argparse
import dataclasses
import time
from importlib import metadata
from typing import Any

from ..compare.verdict import INCONCLUSIVE
from ..core import console, errors
from ..core.measurement import FAILED
from ..machine.device import requested_device
from ..machine.identity import describe_machine
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault
from ..selftest.checks import run_checks
from ..selftest.fitting import KnownWorkload
from ..subject.project import Project
from . import options
from .output import print_json, print_lines, print_table
from .results_json import machine_json
from .results_view import measured_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_measuring(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    with options.pinned_launcher(Project.nearest(arguments.config), arguments) as launcher:
        machine, framework = describe_machine(launcher.device), _choose_framework(launcher)
        facts, started = launcher.announce(framework), time.monotonic()
        warnings = launcher.standing_warnings | (launcher.card.warnings(ours=0) if launcher.card else set())
        try:
            workload = KnownWorkload.fitted(launcher, framework, requested_device(arguments.device))
        except Fault as fault:
            raise errors.UserError(f"A matrix product does not run on {launcher.device}: {fault}") from fault
        checks = [dataclasses.asdict(check) for check in run_checks(workload, console.say)]
    document = {
        "machine": machine_json(machine),
        "checks": checks,
        "seconds": round(time.monotonic() - started),
        "warnings": sorted(warnings),
        "facts": {"mxbench": _own_version(), **facts},
    }
    if arguments.json:
        print_json(document)
    else:
        print_lines([measured_on(machine), ""])
        _print(document)
    statuses = {check["status"] for check in checks}
    return errors.FAILED if FAILED in statuses else errors.UNDECIDED if INCONCLUSIVE in statuses else errors.OK


def _choose_framework(launcher: Launcher) -> str:
    """Choose MXNet, or PyTorch in an interpreter of the user's whose MXNet is absent or cannot run here."""
    try:
        launcher.facts("mxnet")
    except errors.UserError as without_mxnet:
        if not launcher.environment.own:
            raise errors.UserError(f"{without_mxnet} The self-test also takes --python with a PyTorch.") from None
        try:
            launcher.facts("torch")
        except errors.UserError as without_torch:
            raise errors.UserError("\n".join(dict.fromkeys(map(str, (without_mxnet, without_torch))))) from None
        console.say(f"{launcher.environment.own} has no MXNet that runs here, so its PyTorch is used.")
        return "torch"
    return "mxnet"


def _own_version() -> str:
    try:
        return metadata.version("mxbench")
    except metadata.PackageNotFoundError:
        return "not installed"


def _print(document: dict[str, Any]) -> None:
    rows = [{column: text or "" for column, text in check.items()} for check in document["checks"]]
    print_table(rows, left=rows[0].keys())
    print_lines([*(f"{name}: {value}" for name, value in document["facts"].items()), "", *document["warnings"]])
    failed, undecided = ([row["name"] for row in rows if row["status"] == status] for status in (FAILED, INCONCLUSIVE))
    if failed:
        print(f"Failed: {', '.join(failed)}. Do not trust those numbers here, and please report this whole output.")
    elif undecided:
        print(f"This machine is too noisy to decide {', '.join(undecided)}. Stop other work, and run it again.")
    else:
        print(f"No check failed, in {document['seconds']} s.")
