"""Whether the two sides compute the same thing. Faster and wrong is no improvement."""

import contextlib
import os
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..measure.workers import Fault
from ..suite import Case
from ..verify import run_checks, worst
from .sides import Side

MATCH, MISMATCH, NOT_COMPARABLE, NOT_CHECKED = "match", "mismatch", "not comparable", "not checked"


@dataclass(frozen=True)
class Outputs:
    status: str
    note: str = ""


class _NotComparable(Exception):
    pass


def compare_outputs(base: Side, head: Side, case: Case) -> Outputs:
    """The sides run one after the other, so they need not fit on the card together."""

    def errors_in(dtype: str) -> tuple[dict[str, float], Mapping[str, Any]]:
        changes = {} if dtype == case.dtype else {"dtype": dtype}
        with tempfile.TemporaryFile() as file:  # it has no name, so a kill leaves nothing behind
            path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
            with contextlib.ExitStack() as stack:
                first = base.start(case, stack, **changes)
                fingerprint = first.call("values.fingerprint")
                first.call("values.save", path=path)
            with contextlib.ExitStack() as stack:
                second = head.start(case, stack, **changes)
                if not (first.flags["deterministic"] and second.flags["deterministic"]):
                    raise _NotComparable("the workload is not deterministic")
                if second.call("values.fingerprint") != fingerprint:
                    raise _NotComparable("the two sides have different inputs or weights")
                errors = second.call("values.against_saved", path=path)
        return errors, second.flags

    unchecked = []

    def or_outputs_alone(dtype: str) -> tuple[dict[str, float], Mapping[str, Any]]:
        """Float64 may not fit where the case does, and that must not lose what the first pass found."""
        try:
            return errors_in(dtype)
        except Fault as fault:
            if dtype == case.dtype:
                raise
            unchecked.append(f"the gradients were not compared, since float64 did not run ({fault})")
            return {}, {}

    try:
        check = worst(run_checks(case.dtype, or_outputs_alone))
    except _NotComparable as why:
        return Outputs(NOT_COMPARABLE, str(why))
    if check is None:
        return Outputs(NOT_COMPARABLE, "the base returned no array")
    return Outputs(MATCH, "".join(unchecked)) if check.passes else Outputs(MISMATCH, f"the head's {check}")
