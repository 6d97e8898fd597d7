"""`mxbench profile`"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ..core import console, errors
from ..core.benchmark import Case, Job
from ..core.measurement import FAILED, NOT_AVAILABLE, OK
from ..machine.identity import describe_machine
from ..profile.recording import Recording, record_alone
from ..profile.shares import of_one
from ..profile.trace import as_trace
from ..sampling.launcher import Launcher
from ..sampling.workers import Fault
from ..selection.jobs import choose_jobs, find_suites
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import device_of
from ..subject.project import Project
from . import options
from .output import print_json, print_lines
from .output_files import output_file
from .profile_view import CAVEAT, print_profile
from .results_view import machine_json, measured_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser)
    parser.add_argument("--trace", type=Path, metavar="FILE", help="also write a trace that Perfetto opens")
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.bench:
        raise errors.UserError("Say what to profile with -b. `mxbench list` shows the names.")
    project = Project.find(arguments.config)
    trace = output_file("--trace", arguments.trace, project.cache)
    device = device_of(project, arguments.device)
    machine, selection = describe_machine(device), options.selection(arguments, device)
    environments = choose_environments(project, device, options.chosen_mxnet(arguments))
    cases, recordings = [], {}
    for environment in environments:
        with Launcher(project, device, environment, timeout=arguments.timeout) as launcher:
            jobs = choose_jobs(launcher, find_suites(selection, (launcher, [None])), selection, strict=False)
            for case, step, found in _record_each(launcher, jobs):
                title = f"{case.benchmark(step)}({case.label})" + f" in {environment.name}" * (len(environments) > 1)
                names = {"benchmark": case.benchmark(step), "params": case.params, "environment": environment.name}
                cases.append({**names, "title": title, **_as_json(found)})
                if trace and isinstance(found, Recording):
                    recordings[title] = found
    statuses = {case["status"] for case in cases}
    if statuses == {NOT_AVAILABLE}:
        raise errors.UserError(f"Nothing was profiled: {cases[0]['note']}.")
    try:
        if arguments.json:
            print_json({"machine": machine_json(machine), "cases": cases})
        else:
            _print(machine, cases)
    finally:
        if trace and recordings:
            trace.write(as_trace(recordings))
    return errors.FAILED if FAILED in statuses else errors.OK


def _record_each(launcher: Launcher, jobs: Sequence[Job]) -> Iterator[tuple[Case, str, Recording | Fault]]:
    steps = [(job.case, step) for job in jobs for step in job.case.suite.steps if step in job.series]
    if not steps:
        raise errors.UserError("Only warm steps can be profiled, such as `forward`, and -b matches none.")
    code = launcher.use(None)
    launcher.prepare(jobs)
    with console.progress(len(steps)) as start:
        for case, step in steps:
            start(f"{case.benchmark(step)}({case.label})")
            try:
                yield case, step, record_alone(launcher, case, code, step)
            except Fault as fault:
                yield case, step, fault


def _as_json(found: Recording | Fault) -> dict[str, Any]:
    if isinstance(found, Recording):
        return {"status": OK, "note": None, **of_one(found)}
    status = NOT_AVAILABLE if found.not_available else FAILED
    return {"status": status, "note": str(found), "seconds": None, "operators": [], "layers": []}


def _print(machine: dict[str, str], cases: Sequence[dict[str, Any]]) -> None:
    print_lines([measured_on(machine), ""])
    for case in cases:
        if case["status"] == OK:
            print_profile(case["title"], case)
    print_lines([*(f"{case['status']}: {case['title']}: {case['note']}" for case in cases if case["note"]), CAVEAT])
