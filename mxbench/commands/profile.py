"""`mxbench profile`"""

import argparse
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from ..core import console, errors
from ..core.benchmark import Case, Job
from ..core.measurement import FAILED, NOT_AVAILABLE, OK
from ..profile.recording import Recording, record
from ..profile.shares import of_one
from ..profile.trace import as_trace
from ..profile.view import HEADINGS
from ..sampling.launcher import Launcher
from ..sampling.target import Target
from ..sampling.workers import Fault
from ..selection.jobs import choose_jobs, find_benchmarks_and_cases
from ..subject.project import Project
from . import options
from .output import print_json, print_lines
from .output_files import output_file
from .profile_view import CAVEAT, print_profile
from .results_json import machine_json
from .results_view import measured_on


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_measuring(parser)
    options.add_cache(parser)
    parser.add_argument("--trace", type=Path, metavar="FILE", help="also write a trace that Perfetto opens")
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    if not arguments.bench:
        raise errors.UserError("Say what to profile with -b. `mxbench list` shows the names.")
    project = Project.find(arguments.config)
    trace = output_file("--trace", arguments.trace, project.cache)
    executor = options.one_device(project, arguments)
    machine, selection = executor.machine, options.selection(arguments, executor.device)
    environments = options.environments(project, arguments, executor)
    cases, recordings = [], {}
    for environment in environments:
        with executor:
            launcher = executor.launcher(environment, timeout=arguments.timeout)
            benchmarks = find_benchmarks_and_cases(executor, selection, (launcher, [None]))
            jobs = choose_jobs(executor, launcher, benchmarks, selection, strict=False)
            for case, step, found in _record_each(launcher, jobs):
                title = f"{case.metric(step).name}({case.label})" + f" in {environment.name}" * (len(environments) > 1)
                names = {"benchmark": case.metric(step).name, "params": case.params, "environment": environment.name}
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
    steps = [(job.case, step) for job in jobs for step in job.steps]
    if not steps:
        raise errors.UserError("Only warm steps can be profiled, such as `forward`, and -b matches none.")
    code = launcher.use(None)
    launcher.prepare(jobs)
    with console.progress(len(steps)) as start:
        for case, step in steps:
            start(f"{case.metric(step).name}({case.label})")
            try:
                yield case, step, record([Target(launcher, code)], case, step)[0]
            except Fault as fault:
                yield case, step, fault


def _as_json(found: Recording | Fault) -> dict[str, Any]:
    if isinstance(found, Recording):
        return {"status": OK, "note": None, **of_one(found)}
    status = NOT_AVAILABLE if found.not_available else FAILED
    return {"status": status, "note": str(found), "seconds": None, "no_kernels": None} | {kind: [] for kind in HEADINGS}


def _print(machine: Mapping[str, str], cases: Sequence[dict[str, Any]]) -> None:
    print_lines([measured_on(machine), ""])
    for case in cases:
        if case["status"] == OK:
            print_profile(case["title"], case)
    print_lines([*(f"{case['status']}: {case['title']}: {case['note']}" for case in cases if case["note"]), CAVEAT])
