"""All that replaces a part of asv, for exactly the pinned asv. A configuration loads it under "plugins".

asv keeps its configuration, environments, builds, comparisons and site. Running and storing are ours, because asv's
own would not wait for the device, and would write results only at the end.
"""

from collections.abc import Callable
from typing import Any

import asv
from asv.commands import asv_profiling, check, compare, continuous, find, publish, rm, run, show
from asv.commands import setup as setup_command
from asv.util import UserError

from ..subject.git import forget_calling_repository
from . import comparing, finding, private_values, publishing, removing, running, viewing
from .hooks import replace_command
from .reading import on_the_copy

PINNED = "0.6.6"
COMMANDS: dict[type, Callable[..., Any]] = {
    run.Run: running.run,
    continuous.Continuous: running.continuous,
    setup_command.Setup: running.set_up,
    check.Check: running.check,
    asv_profiling.Profile: running.profile,
    find.Find: finding.find,
    compare.Compare: viewing.compare,
    show.Show: on_the_copy(viewing.show),
    rm.Rm: removing.remove,
    publish.Publish: on_the_copy(publishing.publish),
}
_installed = False


def setup() -> None:
    global _installed
    if asv.__version__ != PINNED:
        raise UserError(f"mxbench needs asv {PINNED}, and this is {asv.__version__}. Use the asv that came with it.")
    forget_calling_repository()
    if not _installed:
        private_values.install()
        for command, replacement in COMMANDS.items():
            replace_command(command, replacement)
        show.Show._print_benchmark = staticmethod(viewing.only_stored_cases(show.Show._print_benchmark))
        compare.Compare.print_table = staticmethod(comparing.by_direction(compare.Compare.print_table))
        _installed = True
