"""Holding a workload's outputs and gradients against its reference."""

import math
from dataclasses import dataclass, field

from ..core.benchmark import Case
from ..core.measurement import FAILED, NOT_AVAILABLE, OK
from ..core.metric import STEPS
from ..core.reason import Reason
from ..subject.code import Code
from ..worker import session, values
from .audit import begin_audit, finish_audit
from .launcher import Launcher
from .tolerances import Check, Precision, worst
from .workers import Fault

# A step is called at least five times, and a quick one for this long, so that the audit sees a late call.
STEPPING_SECONDS = 0.02


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: str
    note: str = ""
    checks: list[Check] = field(default_factory=list)

    @property
    def worst(self) -> Check | None:
        return worst(self.checks)


def verify(launcher: Launcher, case: Case, code: Code) -> Verdict:
    launcher = launcher.for_benchmark(case.benchmark)
    checks: list[Check] = []
    built = session.Built()
    try:
        built = _check_as_timed(launcher, case, code, checks)
        if Precision.of(built, case.dtype).by_norm:
            _check_in_float64(launcher, case, code, checks)
    except Fault as fault:
        if all(check.passes for check in checks):
            # What a workload's code lacks is a fault here: it and its cases come from the same tree.
            is_excused = fault.reason in (Reason.UNSUPPORTED, Reason.TOO_FEW_CARDS)
            return Verdict(case, NOT_AVAILABLE if is_excused else FAILED, str(fault))
    check = worst(checks)
    if check is None:
        return Verdict(case, OK) if built.has_check else Verdict(case, FAILED, "the workload returned no array")
    return Verdict(case, OK, checks=checks) if check.passes else Verdict(case, FAILED, str(check), checks)


def _check_as_timed(launcher: Launcher, case: Case, code: Code, checks: list[Check]) -> session.Built:
    if not case.benchmark.has_outputs:
        raise Fault(Reason.UNSUPPORTED, "an ordinary asv benchmark has no reference")
    with launcher.built(case, code) as worker:
        precision = Precision.of(worker.built, case.dtype)
        for step in STEPS if worker.built.trains else case.benchmark.steps:
            if worker.built.has_reference:
                checks += precision.checks(worker.call(values.against_reference, step, precision.by_norm))
            else:
                begin_audit(worker, case.benchmark, step)
            (seconds,) = worker.call(session.sample, step)
            worker.call(session.sample, step, math.ceil(STEPPING_SECONDS / seconds))
            finish_audit(worker, case.benchmark, step)
            if worker.built.has_check and (finding := worker.call(values.own_check, step)):
                raise Fault(Reason.FAILED, f"{step}: {finding}")
        if not (worker.built.has_reference or worker.built.has_check):
            raise Fault(Reason.UNSUPPORTED, "the workload has no reference")
    return worker.built


def _check_in_float64(launcher: Launcher, case: Case, code: Code, checks: list[Check]) -> None:
    with launcher.built(case.in_float64(), code) as worker:
        for step in STEPS if worker.built.trains else case.benchmark.steps:
            errors = worker.call(values.against_reference, step, by_norm=False)
            checks += Precision("float64", by_norm=False).checks(errors)
