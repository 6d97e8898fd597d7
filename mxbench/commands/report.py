"""`mxbench report`"""

import argparse
import gc
from pathlib import Path

from ..core import errors
from ..report.build import SINGLE_FILE, build_report, build_single_file, default_folder
from ..subject.project import Project
from . import options
from .output import print_json


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="default: dashboard, or mxbench-dashboard if that is your own"
    )
    parser.add_argument(
        "--single-file",
        nargs="?",
        const="",
        metavar="FILE",
        help="write one HTML file that can be sent; default: mxbench/dashboard.html in that folder",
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


def _single_file(arguments: argparse.Namespace, out: Path) -> Path:
    if arguments.single_file and arguments.out:
        raise errors.UserError("--single-file names the file, so --out would have no effect. Give only one of the two.")
    if arguments.single_file:
        return Path(arguments.single_file)
    return out if out.suffix == ".html" else out / SINGLE_FILE


def main(arguments: argparse.Namespace) -> int:
    gc.disable()  # a long history is millions of objects with no cycle, which the collector would walk again and again
    project = Project.find(arguments.config)
    out = arguments.out or default_folder(project.root)
    if arguments.single_file is None:
        page = build_report(project, out, arguments.gate).absolute()
    else:
        page = build_single_file(project, _single_file(arguments, out), arguments.gate).absolute()
    if arguments.json:
        print_json({"page": str(page)})
    else:
        print(page)
    return errors.OK
