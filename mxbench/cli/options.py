"""Flags that several commands share."""

import argparse
import math
from collections.abc import Callable, Mapping
from typing import TypeVar

from ..catalogue import load_suites, select
from ..environments import find_python
from ..machine.device import Device, choose_device, choose_size
from ..measure.rig import Rig
from ..project import Project
from ..suite import Job

Number = TypeVar("Number", int, float)


def positive(kind: type[Number], most: float = math.inf) -> Callable[[str], Number]:
    def parse(text: str) -> Number:
        try:
            if 0 < (value := kind(text)) <= most and math.isfinite(value):
                return value
        except (ValueError, OverflowError):
            pass
        limit = f" of at most {most:,}" if most < math.inf else ""
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive {'whole ' * (kind is int)}number{limit}")

    return parse


def add_json(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON document")


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", help="auto, cpu, gpu or gpu:N (default: MXBENCH_DEVICE, or auto)")


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-b",
        "--bench",
        action="append",
        default=[],
        metavar="REGEX",
        help="choose by benchmark or case; repeatable",
    )
    parser.add_argument("--size", help="small or full (default: MXBENCH_SIZE, or full on a GPU, small on the CPU)")


def add_rig(parser: argparse.ArgumentParser) -> None:
    add_device(parser)
    parser.add_argument("--python", metavar="PATH", help="measure the MXNet build of this interpreter, or `same`")
    parser.add_argument(
        "--timeout",
        type=positive(float),
        metavar="SECONDS",
        help="end a case that gives no answer for this long (default: MXBENCH_TIMEOUT, or 300)",
    )


def make_rig(project: Project, arguments: argparse.Namespace, overrides: Mapping[str, str] | None = None) -> Rig:
    python = find_python(arguments.python) if arguments.python else None
    return Rig(project, choose_device(arguments.device), python, overrides, arguments.timeout)


def choose_jobs(project: Project, arguments: argparse.Namespace, device: Device) -> list[Job]:
    return select(load_suites(project), choose_size(arguments.size, device), arguments.bench)
