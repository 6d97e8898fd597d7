"""Replacing one of asv's commands while keeping hold of the original."""

import functools
import inspect
import logging
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from asv import util
from asv.console import log

from ..core import console, errors
from ..core.interrupts import interrupt, on_interrupt
from ..core.streams import outliving_their_reader
from ..subject.config import as_asv_runs
from ..subject.project import Project

Original = Callable[..., Any]


def replace_command(command: Any, replacement: Callable[..., Any]) -> None:
    """Put `replacement(original, project, **arguments)` in the place of a command's `run`, and show its errors as ours
    are. `original` takes the same arguments."""
    run = command.run

    @functools.wraps(run)
    def hook(*positional: Any, **named: Any) -> Any:
        arguments = inspect.signature(run).bind(*positional, **named).arguments
        project = Project(Path.cwd(), arguments.pop("conf"))

        def original(**given: Any) -> Any:
            with as_asv_runs(project.root):
                return run(project.config, **given)

        console.log.setLevel(logging.DEBUG if log.is_debug_enabled() else logging.INFO)  # asv's --verbose
        on_interrupt(interrupt)
        with outliving_their_reader():
            try:
                status = replacement(original, project, **arguments)
                sys.stdout.flush()
                return status
            except (errors.UserError, OSError) as error:
                log.flush()
                console.complain(errors.explain(error) if isinstance(error, OSError) else str(error))
                sys.exit(errors.UNUSABLE)
            except KeyboardInterrupt as error:
                raise util.UserError("Interrupted. `asv run --skip-existing` goes on from here.") from error

    command.run = staticmethod(hook)
