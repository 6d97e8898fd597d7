"""How closely an array must match, for `verify` and the gate alike."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ..worker.differences import TOLERANCES
from ..worker.session import Built

# TF32 keeps 10 bits of a float32 product's inputs, which the tolerances do not allow for. Autotuning picks
# a convolution's algorithm by a stopwatch, so its rounding would differ from one process to the next.
EXACT = {"NVIDIA_TF32_OVERRIDE": "0", "MXNET_CUDNN_AUTOTUNE_DEFAULT": "0"}

# For gradients that rounding moves past TOLERANCES. In float32 it moves them by up to 1.1e-2 of their norm
# (scripts/gradient_rounding.py), and an error of 10% must fail. Float16's tells only zeros and signs from the truth.
NORM_TOLERANCES = {"float16": 0.5, "float32": 0.05}


@dataclass(frozen=True)
class Check:
    array: str
    dtype: str
    error: float
    by_norm: bool = False

    @property
    def tolerance(self) -> float:
        return (NORM_TOLERANCES if self.by_norm else TOLERANCES)[self.dtype]

    @property
    def passes(self) -> bool:
        return self.error <= self.tolerance

    def __str__(self) -> str:
        if math.isinf(self.error):
            return f"{self.array} is missing, misshapen or not finite in {self.dtype}"
        amount = f"{self.error:.1e} of its norm" if self.by_norm else f"{self.error:.1e}"
        return f"{self.array} is off by {amount} in {self.dtype}, where {self.tolerance:.0e} is allowed"


@dataclass(frozen=True)
class Precision:
    dtype: str
    by_norm: bool  # gradients are judged by their norm here, and so need a second, close look in float64

    @staticmethod
    def of(built: Built, dtype: str) -> "Precision":
        """Give the precision of a workload that was built in `dtype`."""
        dtype = built.dtype or dtype
        return Precision(dtype, built.gradients_need_float64 and dtype != "float64")

    def checks(self, errors: Mapping[str, float]) -> list[Check]:
        return [Check(array, self.dtype, error, self.by_norm and ": d_" in array) for array, error in errors.items()]


def worst(checks: Iterable[Check]) -> Check | None:
    return max(checks, key=lambda check: check.error / check.tolerance, default=None)
