"""The `mxbench` command. Each subcommand is a module here, with `add_arguments` and `main`."""

import argparse
import importlib
import io
import os
import signal
import sys
from collections.abc import Sequence

from .. import console, errors

COMMANDS = {
    "run": "measure, store the results and print a table",
    "list": "show the benchmarks and cases that would run",
    "doctor": "check that this machine can measure, and what would spoil the numbers",
    "verify": "hold outputs and gradients against the float64 references",
    "gate": "compare two commits, builds or settings in pairs, and give a verdict",
    "model": "benchmark your own checkpoint",
    "sparse": "benchmark training a linear classifier on a LibSVM file",
    "report": "write the dashboard",
}


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else [*argv]
    parser = argparse.ArgumentParser("mxbench", description="GPU micro-benchmarks for MXNet.", allow_abbrev=False)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, job in COMMANDS.items():
        # No abbreviations: a later flag would make one ambiguous, and break a script that uses it.
        command = commands.add_parser(name, help=job, description=f"{job[0].upper()}{job[1:]}.", allow_abbrev=False)
        if argv[:1] == [name]:  # only this one's imports are paid for
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
    arguments = parser.parse_args(argv)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # a terminal that lacks µ or ± must not cost the table
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return module.main(arguments)
    except errors.UserError as error:
        console.complain(str(error))
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        console.complain(errors.explain(error))
    except KeyboardInterrupt:
        console.say("Interrupted.")
        return errors.INTERRUPTED
    return errors.UNUSABLE
