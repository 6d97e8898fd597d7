"""Running one part of the self-test on a scratch copy of the instrument that has been broken."""

import json
import subprocess
import sys

ONLY = """
import sys
from mxbench.commands import main
from mxbench.selftest import checks
checks.CHECKS = {function: names for function, names in checks.CHECKS.items() if sys.argv[1] in names}
sys.exit(main(["selftest", "--json", *sys.argv[2:]]))
"""


def selftest_with(scratch, fault, name, *flags):
    """`fault` is a file of the instrument, some of its text, and what replaces it. Returns the check `name`."""
    scratch.edit(*fault)
    done = subprocess.run([sys.executable, "-c", ONLY, name, *flags], cwd=scratch.path, capture_output=True, text=True)
    assert done.returncode == 1, done.stdout + done.stderr
    return next(check for check in json.loads(done.stdout)["checks"] if check["name"] == name)
