"""Whether the two sides compute the same thing. Faster and wrong is no improvement.

The base's flags decide how closely the two must agree, so that a head cannot loosen its own check.
"""

import contextlib
import os
import tempfile
from dataclasses import dataclass

from ..core.benchmark import Case
from ..core.measurement import FAILED, OK
from ..core.reason import Reason
from ..sampling.failures import held_back
from ..sampling.target import Target
from ..sampling.tolerances import Check, Precision, worst
from ..sampling.verify import verify
from ..sampling.workers import Fault
from ..worker import random_states, values

MATCH, MISMATCH, NOT_COMPARABLE, NOT_CHECKED = "match", "mismatch", "not comparable", "not checked"
OTHER_DRAWS = "the two sides draw different random numbers, so their inputs or weights may differ"
BY_NORM_ALONE = "gradients were compared by their norm alone, since float64 did not run"


@dataclass(frozen=True)
class Outputs:
    status: str
    note: str = ""
    draws_others: bool = False  # they differ, which the head's other random numbers may or may not explain
    are_none: bool = False  # the benchmark is of a kind that returns none


@dataclass(frozen=True)
class _Saved:
    """The base's values, in the file at `path`."""

    path: str
    case: Case  # as it was built
    precision: Precision
    fingerprint: str | None  # of its inputs and weights, if it gives them


class _NotComparable(Exception):
    pass


def compare_outputs(base: Target, head: Target, case: Case) -> Outputs:
    """Compare the sides' outputs. They run one after the other, so they need not fit on the card together."""
    if not case.benchmark.has_outputs:
        return Outputs(NOT_COMPARABLE, are_none=True)
    with tempfile.TemporaryFile() as file:  # it has no name, so a kill leaves nothing behind
        path = f"/proc/{os.getpid()}/fd/{file.fileno()}"
        try:
            saved = _save(base, case, path)
            outputs = _judge(_compare(head, saved))
            if outputs.status == MISMATCH and not saved.fingerprint:
                base, head = base.seeded(), head.seeded()
                outputs = _with_equal_seeds(base, head, case, path)
        except _NotComparable as why:
            return _against_references(base, head, case) or Outputs(NOT_COMPARABLE, str(why))
        return _in_float64(base, head, case, path) if outputs.status == MATCH and saved.precision.by_norm else outputs


def _with_equal_seeds(base: Target, head: Target, case: Case, path: str) -> Outputs:
    """Compare a workload that does not give its inputs and weights. They are taken to be the same on both sides, unless
    the base does not repeat itself, or the head draws other random numbers."""
    saved = _save(base, case, path)

    def run(side: Target) -> tuple[Outputs, dict[str, str]]:
        with contextlib.ExitStack() as stack:
            worker = side.start(case, stack)
            errors = worker.call(values.against_saved, case.benchmark.steps, saved.path, saved.precision.by_norm)
            return _judge(saved.precision.checks(errors)), worker.call(random_states.digests)

    (repeated, first), (_, second), (outputs, in_head) = run(base), run(base), run(head)
    if repeated.status != MATCH:
        raise _NotComparable("the base's own outputs differ between two processes: seed its inputs and weights")
    draws_others = any(first[name] == second.get(name) != in_head[name] for name in first.keys() & in_head.keys())
    if outputs.status != MATCH and draws_others:
        return _against_references(base, head, case) or Outputs(NOT_COMPARABLE, OTHER_DRAWS, draws_others=True)
    return outputs


def _in_float64(base: Target, head: Target, case: Case, path: str) -> Outputs:
    """Compare the gradients in float64, which may not fit where the case does. But where the base runs in it, so must
    the head, unless it is the card that is too small: GPU memory has a verdict of its own."""
    with held_back():
        try:
            saved = _save(base, case.in_float64(), path)
        except (Fault, _NotComparable) as why:
            return Outputs(MATCH, f"{BY_NORM_ALONE} ({why})")
    try:
        return _judge(_compare(head, saved))
    except (Fault, _NotComparable) as why:
        if isinstance(why, Fault) and why.reason == Reason.GPU_MEMORY:
            return Outputs(MATCH, f"{BY_NORM_ALONE} ({why})")
        return Outputs(MISMATCH, f"the base runs in float64, and the head could not be held against it ({why})")


def _save(base: Target, case: Case, path: str) -> _Saved:
    with contextlib.ExitStack() as stack:
        worker = base.start(case, stack)
        if not worker.built.deterministic:
            raise _NotComparable("the workload is not deterministic")
        fingerprint = worker.call(values.fingerprint) if worker.built.has_inputs else None
        worker.call(values.save, case.benchmark.steps, path)
    return _Saved(path, case, Precision.of(worker.built, case.dtype), fingerprint)


def _compare(head: Target, saved: _Saved) -> list[Check]:
    with contextlib.ExitStack() as stack:
        worker = head.start(saved.case, stack)
        if not worker.built.deterministic or (saved.fingerprint and not worker.built.has_inputs):
            what = "gives no inputs" if worker.built.deterministic else "sets deterministic=False"
            raise Fault(Reason.FAILED, f"head: it {what}, unlike the base. If that is meant, pass --ignore-outputs")
        if saved.fingerprint and worker.call(values.fingerprint) != saved.fingerprint:
            raise _NotComparable("the two sides have different inputs or weights")
        errors = worker.call(values.against_saved, saved.case.benchmark.steps, saved.path, saved.precision.by_norm)
    return saved.precision.checks(errors)


def _judge(checks: list[Check]) -> Outputs:
    check = worst(checks)
    if check is None:
        return Outputs(NOT_COMPARABLE, "the base returned no array")
    return Outputs(MATCH) if check.passes else Outputs(MISMATCH, f"the head's {check}")


def _against_references(base: Target, head: Target, case: Case) -> Outputs | None:
    """Hold each side against its own reference, at the sizes that `verify` takes."""
    if case.name not in {checked.name for checked in case.benchmark.for_verifying().cases("full")}:
        return None
    verdict = verify(head.launcher, case, head.code)
    if verdict.status == FAILED and verify(base.launcher, case, base.code).status == OK:
        return Outputs(MISMATCH, f"the base agrees with its reference, and the head does not: {verdict.note}")
    return None
