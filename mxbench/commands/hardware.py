"""The flags that choose several cards or a cluster."""

import argparse
import os
import re
from collections.abc import Mapping

from ..core.deadline import Deadline
from ..core.errors import UserError
from ..executors.choosing import choose_executor
from ..executors.executor import Executor
from ..executors.slurm import Request, Slurm
from ..machine.device import Device, requested_device
from ..sampling.settings import worker_environ
from ..subject.project import Project
from .options import positive

JOBS_AT_ONCE = 8
# sbatch's options that a run depends on, or that have a flag here.
NOT_TO_BE_SET = {
    **dict.fromkeys(
        ("array", "job-name", "output", "error", "chdir", "requeue", "wait", "wrap", "export", "clusters"), ""
    ),
    **dict.fromkeys(("nodes", "ntasks", "ntasks-per-node", "parsable", "quiet", "test-only", "signal"), ""),
    **{name: f" Use --slurm-{name}." for name in ("partition", "gres", "time")},
    **dict.fromkeys(("gpus", "gpus-per-node", "gpus-per-task"), " Use --slurm-gres."),
}


def add_slurm(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("on a Slurm cluster")
    group.add_argument("--slurm", action="store_true", help="submit the work as jobs")
    group.add_argument("--slurm-partition", type=_word, metavar="NAME", help="default: the cluster's")
    group.add_argument(
        "--slurm-gres", type=_gres, metavar="GRES", help="each job's card, as gpu:a100:1 (default: gpu:1)"
    )
    group.add_argument(
        "--slurm-time", type=positive(int), metavar="MINUTES", help="for each job (default: the partition's)"
    )
    group.add_argument("--slurm-jobs", type=positive(int, 500), metavar="N", help=f"at once (default: {JOBS_AT_ONCE})")
    group.add_argument(
        "--slurm-option",
        type=_option,
        action="append",
        metavar="NAME[=VALUE]",
        help="another of sbatch's, such as account=lab or mem=16G; repeatable",
    )


def _word(text: str) -> str:
    if not text or not text.isprintable() or re.search(r"""['"\\]""", text):
        raise argparse.ArgumentTypeError(f"{text!r} must be one line of text, with no quote or backslash")
    return text


def _gres(text: str) -> str:
    if re.search(r"(^|,)gpu(:[^,]*)?:(?!1(,|$))\d+(,|$)", _word(text)):
        raise argparse.ArgumentTypeError(
            f"{text!r} must end in :1; --slurm-jobs says how many jobs, and a benchmark's `cards` how many each needs"
        )
    return text


def _option(text: str) -> tuple[str, str | bool]:
    if not (found := re.fullmatch(r"(?:--)?([a-z][a-z-]+)(?:=(.+))?", _word(text))):
        raise argparse.ArgumentTypeError(f"{text!r} is not a long option of sbatch, such as account=lab")
    if found[1] in NOT_TO_BE_SET:
        raise argparse.ArgumentTypeError(f"mxbench decides {found[1]} itself.{NOT_TO_BE_SET[found[1]]}")
    return found[1], found[2] or True


def chosen_executor(
    project: Project,
    arguments: argparse.Namespace,
    own: Mapping[str, str] | None = None,
    environ: Mapping[str, str] = os.environ,
) -> Executor:
    given = vars(arguments)
    if given.get("slurm"):
        return Slurm(project.cache, _request(arguments, environ), arguments.machine)
    if stray := [name for name, value in given.items() if name.startswith("slurm_") and value is not None]:
        raise UserError(f"--{stray[0].replace('_', '-')} needs --slurm.")
    return choose_executor(project, arguments.device, given.get("machine"), own, environ)


def _request(arguments: argparse.Namespace, environ: Mapping[str, str]) -> Request:
    device = requested_device(arguments.device)
    if ":" in device:
        raise UserError(
            f"Slurm chooses the cards, so the device cannot be {device}. See --slurm-gres and --slurm-jobs."
        )
    kind = "cpu" if device == "cpu" else "gpu"
    if kind == "cpu" and arguments.slurm_gres:
        raise UserError("--slurm-gres asks for a card, but the device is the CPU.")
    names = [name for name, _ in arguments.slurm_option or ()]
    if twice := [name for name in names if names.count(name) > 1]:
        raise UserError(f"--slurm-option {twice[0]} is given twice, and sbatch would take only the last.")
    flags = {
        "partition": arguments.slurm_partition,
        "gres": arguments.slurm_gres or ("gpu:1" if kind == "gpu" else None),
        "time": arguments.slurm_time,
        "cpus-per-task": 1 + int(worker_environ(environ, Device(None))["OMP_NUM_THREADS"]),  # one is Python's
        **dict(arguments.slurm_option or ()),
    }
    given = {name: value for name, value in flags.items() if value}
    return Request(kind, arguments.slurm_jobs or JOBS_AT_ONCE, given, Deadline(arguments.max_time))
