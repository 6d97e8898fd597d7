"""`mxbench list`"""

import argparse

from .. import errors
from ..machine.device import choose_device
from ..project import Project
from ..suite import UNITS
from . import options
from .output import print_json, print_lines


def add_arguments(parser: argparse.ArgumentParser) -> None:
    options.add_selection(parser)
    options.add_device(parser)
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    jobs = options.choose_jobs(Project.find(), arguments, choose_device(arguments.device))
    if arguments.json:
        listed = [
            {"benchmark": job.case.benchmark(series), "params": job.case.params, "unit": UNITS[series]}
            for job in jobs
            for series in job.series
        ]
        print_json({"benchmarks": listed})
        return errors.OK
    groups: dict[str, list[str]] = {}
    for job in jobs:
        groups.setdefault(" ".join(map(job.case.benchmark, job.series)), []).append(job.case.name)
    for benchmarks, cases in groups.items():
        print_lines([benchmarks, *(f"    {case}" for case in cases)])
    return errors.OK
