"""Our additions to the code that a timeraw_* has a fresh interpreter run."""

from __future__ import annotations

import os
import textwrap
from typing import Any, Callable

from .frameworks.waiting import __file__ as WAITING_FILE

# Has a timeraw_*'s interpreter say, as it ends, what it imported.
RAW_PRELUDE = """
import atexit, sys
def _mxbench_report():
    files = {{name: getattr(module, "__dict__", {{}}).get("__file__") for name, module in list(sys.modules.items())}}
    with open("{path}", "w") as report:
        report.write(ascii({{name: file for name, file in files.items() if isinstance(file, str)}}))
atexit.register(_mxbench_report)
"""
# timeit runs the setup in the function that holds its clock, `_timer`. The path is in hex: asv does not escape it.
RAW_CLOCK = """
def _mxbench_clock(clock):
    names = {{"__name__": "mxbench"}}
    with open(bytes.fromhex("{path}"), "rb") as source:
        exec(source.read(), names)
    return names["waiting_clock"](clock)
_timer = _mxbench_clock(_timer)
"""


def with_a_waiting_clock(function: Callable[..., Any], report: int) -> Callable[..., tuple[str, str]]:
    """Wrap a timeraw_*, which returns a statement and perhaps its setup. Our additions go in as text, since an import
    of ours would load modules that the statement is to be timed importing."""
    prelude = RAW_PRELUDE.format(path=f"/proc/{os.getpid()}/fd/{report}")
    clock = RAW_CLOCK.format(path=os.fsencode(WAITING_FILE).hex())

    def with_our_additions(*params: Any) -> tuple[str, str]:
        code = function(*params)
        statement, setup = map(textwrap.dedent, code if isinstance(code, tuple) else (code, ""))
        return statement, f"{prelude}\n{setup}\n{clock}"

    return with_our_additions
