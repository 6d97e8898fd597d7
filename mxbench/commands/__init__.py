"""The `mxbench` command. Each subcommand is a module here, with `add_arguments` and `main`.

This file imports next to nothing, so that Ctrl-C is handled from the first moment.
"""

import os
import sys

from ..core.errors import INTERRUPTED
from ..core.interrupts import interrupt, on_interrupt


def main(argv: list[str] | None = None) -> int:
    # While modules load, a KeyboardInterrupt can be swallowed, or come out as an ImportError.
    on_interrupt(_exit_at_once)
    try:
        try:
            from .dispatch import load

            command = load(sys.argv[1:] if argv is None else argv)
        finally:
            on_interrupt(interrupt)
        return command()
    except KeyboardInterrupt:
        _say_interrupted()
        return INTERRUPTED
    finally:
        if argv is None:  # the process is ending
            on_interrupt(_exit_at_once)


def _exit_at_once(*_: object) -> None:
    _say_interrupted()
    os._exit(INTERRUPTED)


def _say_interrupted() -> None:
    try:  # noqa: SIM105
        os.write(2, b"Interrupted.\n")
    except OSError:  # Ctrl-C has ended the pipe's reader too
        pass
