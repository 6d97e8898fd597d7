"""Flags that several commands share."""

import argparse
import contextlib
import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeVar

from ..compare.stopping import Rules
from ..core import console
from ..executors.executor import Executor
from ..executors.inline import Inline
from ..machine.device import Device, choose_device, choose_size
from ..sampling.launcher import Launcher
from ..selection.jobs import Selection
from ..subject.environments import Environment, Pinned
from ..subject.matrix import choose_environments
from ..subject.matrix_cards import device_of
from ..subject.pinned import Choice, find_python, find_release
from ..subject.project import Project
from ..worker.cache import CACHE

BUDGET_SECONDS = 15.0
SPAWNING_BUDGET_SECONDS = 60.0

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


def add_device(parser: argparse.ArgumentParser, several: bool = False) -> None:
    choices = "auto, cpu, gpu, gpu:N, gpu:N,M or gpu:all" if several else "auto, cpu, gpu or gpu:N"
    parser.add_argument("--device", help=f"{choices} (default: MXBENCH_DEVICE, or auto)")


def add_patterns(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "-b",
        "--bench",
        action="append",
        default=[],
        metavar="REGEX",
        help="choose by benchmark or case; repeatable",
    )
    parser.add_argument(
        "--exclude", action="append", default=[], metavar="REGEX", help="leave out what this matches; repeatable"
    )


def add_selection(parser: argparse.ArgumentParser) -> None:
    add_patterns(parser)
    parser.add_argument("--size", help="small or full (default: MXBENCH_SIZE, or full on a GPU, small on the CPU)")


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="NAME=VALUE[,VALUE…]",
        help="give a parameter other values; repeatable; nothing is stored",
    )


def _setting(text: str) -> tuple[str, list[str]]:
    name, _, rest = text.partition("=")
    values = [value.strip() for value in rest.split(",")]
    if not name.strip() or not all(values):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE or NAME=VALUE,VALUE")
    return name.strip(), values


def selection(arguments: argparse.Namespace, device: Device) -> Selection:
    """Read -b, --exclude, --size and --set. A parameter that is set twice gets the values of both."""
    settings: dict[str, list[str]] = {}
    for name, values in getattr(arguments, "set", ()):
        settings.setdefault(name, []).extend(values)
    return Selection(choose_size(arguments.size, device), arguments.bench, settings, arguments.exclude)


def add_python(parser: argparse.ArgumentParser) -> None:
    one = parser.add_mutually_exclusive_group()
    one.add_argument("--python", metavar="PATH", help="measure with this interpreter and its framework, or `same`")
    one.add_argument(
        "--mxnet", metavar="VERSION", help="measure this release of MXNet, in an environment that is built for it"
    )


def add_measuring(parser: argparse.ArgumentParser, several: bool = False) -> None:
    """Add the flags of every command that measures. `several` is whether the command can share its work among cards."""
    add_device(parser, several)
    add_python(parser)
    add_timeout(parser)


def add_timeout(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=positive(float),
        metavar="SECONDS",
        help="end a case that gives no answer for this long (default: MXBENCH_TIMEOUT, or the benchmark's own)",
    )


class _SetsCache(argparse.Action):
    """Stores --cache in MXBENCH_CACHE, which reaches every worker, a cluster's too."""

    def __call__(self, parser: object, namespace: object, value: object, flag: object = None) -> None:
        os.environ[CACHE] = str(value)


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--cache",
        choices=("warm", "cold"),
        action=_SetsCache,
        help=f"cold overwrites the card's L2 cache before each step (default: {CACHE}, or warm)",
    )


def add_machine(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--machine", metavar="NAME", help="store under this name (default: from the hardware)")


def add_max_time(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--max-time", type=positive(float), metavar="MINUTES", help="fit into this total, and say what was left"
    )


def add_verdict(parser: argparse.ArgumentParser, has_team_rules: bool = True, budgets: int = 1) -> None:
    """Add the flags of the commands that gate. By default a step gets so many of the usual `budgets`."""
    overridden = "; regressions_thresholds overrides it for the benchmarks that it matches" if has_team_rules else ""
    parser.add_argument(
        "--threshold",
        type=positive(float, 1000),
        default=2.0,
        metavar="PERCENT",
        help=f"default: 2{overridden}",
    )
    parser.add_argument(
        "--budget",
        type=positive(float),
        metavar="SECONDS",
        help=f"for each step of each case (default: {budgets * BUDGET_SECONDS:g}, "
        f"{budgets * SPAWNING_BUDGET_SECONDS:g} with several CPU threads, and more where the steps are long)",
    )


def rules(arguments: argparse.Namespace, launchers: Sequence[Launcher], budgets: int = 1) -> Rules:
    forks = all(launcher.forks for launcher in launchers)
    seconds = arguments.budget or budgets * (BUDGET_SECONDS if forks else SPAWNING_BUDGET_SECONDS)
    if not forks:
        console.say(f"Processes cannot be forked with these settings, so each starts anew; {seconds:g} s a step.")
    return Rules(arguments.threshold / 100, seconds, budget_grows=arguments.budget is None)


def chosen_mxnet(arguments: argparse.Namespace, prefix: str = "") -> Choice:
    python, release = (getattr(arguments, prefix + name) for name in ("python", "mxnet"))
    return find_python(python) if python else None if release is None else find_release(release)


def one_device(project: Project, arguments: argparse.Namespace, own: Mapping[str, str] | None = None) -> Inline:
    """Give the executor of a command that measures the subject on a single device."""
    return Inline(project.cache, device_of(project, arguments.device, own))


def environments(project: Project, arguments: argparse.Namespace, executor: Executor) -> list[Environment]:
    return choose_environments(project, executor.device, chosen_mxnet(arguments))


@contextlib.contextmanager
def pinned_launcher(
    project: Project, arguments: argparse.Namespace, holds_the_device: bool = True
) -> Iterator[Launcher]:
    """Give a launcher on the pinned MXNet or the user's own, for a command that has no subject."""
    executor = Inline(project.cache, choose_device(arguments.device))
    environment = Pinned(project, executor.device, chosen_mxnet(arguments))
    holding = executor if holds_the_device else contextlib.nullcontext()
    with holding, executor.launcher(environment, timeout=arguments.timeout) as launcher:
        yield launcher
