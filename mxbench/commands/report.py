"""`mxbench report`"""

import argparse
import gc
from pathlib import Path

from ..core import errors
from ..report.build import build_report, default_folder
from ..subject.project import Project
from . import options
from .output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: dashboard, or mxbench-dashboard if that is your own"
    )
    parser.add_argument(
        "--gate",
        type=Path,
        action="append",
        default=[],
        metavar="FILE",
        help="from `mxbench gate --json`; repeatable",
    )
    options.add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    gc.disable()  # a long history is millions of objects with no cycle, which the collector would walk again and again
    project = Project.find(arguments.config)
    page = build_report(project.results, arguments.out or default_folder(project.root), arguments.gate).absolute()
    if arguments.json:
        print_json({"page": str(page)})
    else:
        print(page)
    return errors.OK
