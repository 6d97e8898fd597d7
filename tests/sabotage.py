"""Running one part of the self-test on an instrument that has been broken."""

import json
import os
import subprocess
import sys

from scripts.scratch import ROOT

ONLY = """
import sys
from mxbench.commands import main
from mxbench.selftest import checks
checks.CHECKS = {function: names for function, names in checks.CHECKS.items() if sys.argv[1] in names}
sys.exit(main(["selftest", "--json", *sys.argv[2:]]))
"""


def selftest_with(scratch, fault, name, *flags):
    """Return the check of that name. `fault` is one of faults/sitecustomize.py."""
    command = [sys.executable, "-c", ONLY, name, *flags]
    environ = {**os.environ, "PYTHONPATH": str(ROOT / "tests/faults"), "BROKEN": fault}
    done = subprocess.run(command, cwd=scratch.path, env=environ, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return next(check for check in json.loads(done.stdout)["checks"] if check["name"] == name)
