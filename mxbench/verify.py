"""Holding a workload's outputs and gradients against its reference."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from .measure.rig import Rig
from .measure.workers import Fault
from .reading import FAILED, NOT_AVAILABLE, OK
from .suite import Case

# MXNet's own relative tolerances. mxbench/worker/values.py defines the error.
TOLERANCES = {"float16": 1e-2, "float32": 1e-4, "float64": 1e-5}
# TF32 keeps 10 bits of a float32 product's inputs, which those tolerances do not allow for.
EXACT = {"NVIDIA_TF32_OVERRIDE": "0"}

# Given a dtype, the error of each array, keyed "step: name", and the workload's flags.
Errors = Callable[[str], tuple[dict[str, float], Mapping[str, Any]]]


@dataclass(frozen=True)
class Check:
    array: str
    dtype: str
    error: float

    @property
    def tolerance(self) -> float:
        return TOLERANCES[self.dtype]

    @property
    def passes(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        if math.isinf(self.error):
            return f"{self.array} is missing, misshapen or not finite in {self.dtype}"
        return f"{self.array} is off by {self.error:.1e} in {self.dtype}, where {self.tolerance:.0e} is allowed"


@dataclass(frozen=True)
class Verdict:
    case: Case
    status: str
    note: str = ""
    checks: list[Check] = field(default_factory=list)

    @property
    def worst(self) -> Check | None:
        return worst(self.checks)


def worst(checks: list[Check]) -> Check | None:
    return max(checks, key=lambda check: check.error / check.tolerance, default=None)


def run_checks(dtype: str, errors_in: Errors) -> list[Check]:
    """Every array in `dtype`, except gradients that rounding would move too far: those in float64."""
    errors, flags = errors_in(dtype)
    checks = [Check(array, flags.get("dtype") or dtype, error) for array, error in errors.items()]
    if not flags["gradients_need_float64"] or dtype == "float64":
        return checks
    kept = [check for check in checks if ": d_" not in check.array or math.isinf(check.error)]
    return kept + [Check(array, "float64", error) for array, error in errors_in("float64")[0].items()]


def verify(rig: Rig, case: Case, models: Path) -> Verdict:
    def errors_in(dtype: str) -> tuple[dict[str, float], Mapping[str, Any]]:
        with rig.built(case, models, **({} if dtype == case.dtype else {"dtype": dtype})) as (worker, flags):
            return worker.call("values.against_reference"), flags

    try:
        checks = run_checks(case.dtype, errors_in)
    except Fault as fault:
        return Verdict(case, NOT_AVAILABLE if fault.kind == "unsupported" else FAILED, str(fault))
    check = worst(checks)
    if check is None:
        return Verdict(case, FAILED, "the workload returned no array")
    return Verdict(case, OK, checks=checks) if check.passes else Verdict(case, FAILED, str(check), checks)
