"""Choosing a subcommand, and turning its errors into a message and an exit status."""

import argparse
import functools
import importlib
import logging
import sys
import traceback
from collections.abc import Callable, Sequence
from pathlib import Path

from ..core import console, errors
from ..core.streams import outliving_their_reader
from ..subject.git import forget_calling_repository

DESCRIPTION = (
    "Find out whether a commit, driver, card or build made your code slower or hungrier, and why. It measures MXNet, "
    "PyTorch, JAX, CuPy or any other Python, on a GPU or the CPU, and runs asv suites as they are."
)
WHERE_TO_BEGIN = (
    "Begin with `mxbench time STATEMENT`, with `mxbench init` in your repository, or `mxbench run` in an asv suite."
)
COMMANDS = {
    "time": "time a statement as timeit does, or find the fastest of several",
    "init": "set a repository up to be measured",
    "run": "measure, store the results and print a table",
    "show": "print stored results, or hold them against others",
    "list": "show the benchmarks and cases that would run",
    "doctor": "check that this machine can measure, and what would spoil the numbers",
    "selftest": "check the measuring on this device, against independent measurements",
    "verify": "hold outputs and gradients against the float64 references",
    "gate": "compare two commits, builds or settings in pairs, and give a verdict",
    "accept": "record an intended slowdown, so that the gate passes it",
    "confirm": "gate each suspected change in the stored history, and store the verdicts",
    "bisect": "find the slow commits in a range",
    "profile": "show where a step's time goes, by operator, layer, kernel and Python function",
    "model": "benchmark your own checkpoint, Gluon block or ONNX file",
    "sparse": "benchmark training a linear classifier on a LibSVM file",
    "report": "write the dashboard",
    "clean": "say what takes the disk, and remove environments and caches",
}


class _Version(argparse.Action):
    """Looks the version up only when it is asked for, since that takes time."""

    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("mxbench", importlib.import_module("importlib.metadata").version("mxbench"))
        parser.exit()


def load(argv: Sequence[str]) -> Callable[[], int]:
    """Import the subcommand and parse its arguments. Return a function that runs it."""
    parser = argparse.ArgumentParser("mxbench", description=DESCRIPTION, epilog=WHERE_TO_BEGIN, allow_abbrev=False)
    parser.add_argument("--version", action=_Version, nargs=0, help="print the version, and exit")
    _add_config(parser, None)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    before = argparse.ArgumentParser("mxbench", add_help=False, allow_abbrev=False)
    _add_config(before, None)
    chosen = before.parse_known_args(argv)[1][:1]
    for name, job in COMMANDS.items():
        # No abbreviations: a later flag would make one ambiguous, and break a script that uses it.
        command = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.", allow_abbrev=False)
        if name in chosen:  # only this one's imports are paid for
            module = importlib.import_module(f"{__package__}.{name}")
            module.add_arguments(command)
            _add_config(command, argparse.SUPPRESS)
            command.add_argument("-v", "--verbose", action="store_true", help="also log each process and each round")
    arguments = parser.parse_args(argv)
    return functools.partial(_run, module.main, arguments)


def _add_config(parser: argparse.ArgumentParser, default: str | None) -> None:
    """Add --config, which may stand before or after the subcommand, as in asv."""
    parser.add_argument(
        "--config", type=Path, default=default, metavar="FILE", help="default: the nearest asv.conf.json"
    )


def _run(main: Callable[[argparse.Namespace], int], arguments: argparse.Namespace) -> int:
    console.log.setLevel(logging.DEBUG if arguments.verbose else logging.INFO)
    with outliving_their_reader():
        try:
            forget_calling_repository()
            status = main(arguments)
            sys.stdout.flush()
            return status
        except errors.UserError as error:
            console.complain(str(error))
            return error.status
        except OSError as error:
            console.complain(errors.explain(error))
        except MemoryError:
            console.complain("Out of host memory. Raise the limit (ulimit -v, or the job's), or use a smaller input.")
        except Exception:  # on which Python would exit with the status of a regression
            traceback.print_exc()
    return errors.UNUSABLE
