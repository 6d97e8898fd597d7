"""`mxbench list`"""

import argparse
import contextlib

from ..core import errors
from ..executors.choosing import first_device
from ..machine.locks import hold_checkout
from ..selection.jobs import choose_jobs, find_benchmarks_and_cases, mention_the_full_size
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
    executor = first_device(project, arguments.device)
    selection, environment = (
        options.selection(arguments, executor.device),
        options.environments(project, arguments, executor)[0],
    )
    launcher = executor.launcher(environment)
    # A list of built-in benchmarks changes nothing, and so need not wait for a run.
    with hold_checkout(project.cache) if environment.installs else contextlib.nullcontext(), launcher:
        is_remote = project.repository and project.repository.is_mirror
        benchmarks = find_benchmarks_and_cases(
            executor, selection, (launcher, [project.revision() if is_remote else None])
        )
        jobs = choose_jobs(executor, launcher, benchmarks, selection, strict=False)
    mention_the_full_size(benchmarks, selection)
    if arguments.json:
        listed = [
            {"benchmark": job.case.metric(series).name, "params": job.case.params, "unit": job.case.metric(series).unit}
            for job in jobs
            for series in job.series
        ]
        print_json({"benchmarks": listed})
        return errors.OK
    groups: dict[str, list[str]] = {}
    for job in jobs:
        groups.setdefault(" ".join(job.case.metric(series).name for series in job.series), []).append(job.case.label)
    for names, cases in groups.items():
        print_lines([names, *(f"    {case}" for case in cases if case != "default")])
    return errors.OK
