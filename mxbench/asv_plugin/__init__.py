"""All that touches asv's internals, for exactly the pinned asv. `asv.conf.json` loads it.

asv keeps choosing commits, comparing and publishing. Finding, running and storing benchmarks are replaced,
because asv's own would import MXNet and bind again for each series, and write results only at the end.
"""

import asv
from asv.util import UserError

from . import reading, running

PINNED = "0.6.6"
_installed = False


def setup() -> None:
    global _installed
    if asv.__version__ != PINNED:
        raise UserError(f"mxbench needs asv {PINNED}, and this is {asv.__version__}. Use .venv/bin/asv.")
    if not _installed:
        running.install()
        reading.install()
        _installed = True
