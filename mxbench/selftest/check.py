"""The outcome of one check."""

from dataclasses import dataclass

from ..core.measurement import FAILED, OK
from ..core.units import readable


@dataclass(frozen=True)
class Check:
    name: str
    status: str  # ok, failed, inconclusive or n/a
    expected: str | None
    measured: str  # for n/a, the reason

    @staticmethod
    def of_amount(name: str, expected: float, measured: float, unit: str, tolerance: float) -> "Check":
        status = OK if abs(measured - expected) <= tolerance * expected else FAILED
        return Check(name, status, f"{readable(expected, unit)} ±{tolerance:.0%}", readable(measured, unit))
