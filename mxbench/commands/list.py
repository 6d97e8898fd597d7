"""`mxbench list`"""

import argparse
import contextlib

from ..core import errors
from ..machine.locks import hold_checkout
from ..sampling.launcher import Launcher
from ..selection.jobs import choose_jobs, find_suites
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import card_settings, devices_of
from ..subject.project import Project
from . import options
from .output import print_json, print_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_settings(parser)
    options.add_device(parser, several=True)
    options.add_python(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    project = Project.find(arguments.config)
    device = devices_of(project, arguments.device, card_settings(project)[0])[0]
    selection = options.selection(arguments, device)
    environment = choose_environments(project, device, options.chosen_mxnet(arguments))[0]
    launcher = Launcher(project, device, environment, exclusive=False)
    # A list of built-in benchmarks changes nothing, and so need not wait for a run.
    with hold_checkout(project.cache) if environment.installs else contextlib.nullcontext(), launcher:
        is_remote = project.repository and project.repository.is_mirror
        suites = find_suites(selection, (launcher, [project.revision() if is_remote else None]))
        jobs = choose_jobs(launcher, suites, selection, strict=False)
    if arguments.json:
        listed = [
            {"benchmark": job.case.benchmark(series), "params": job.case.params, "unit": job.case.suite.unit(series)}
            for job in jobs
            for series in job.series
        ]
        print_json({"benchmarks": listed})
        return errors.OK
    groups: dict[str, list[str]] = {}
    for job in jobs:
        groups.setdefault(" ".join(map(job.case.benchmark, job.series)), []).append(job.case.label)
    for benchmarks, cases in groups.items():
        print_lines([benchmarks, *(f"    {case}" for case in cases if case != "default")])
    return errors.OK
