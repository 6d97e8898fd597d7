"""Every public operator of the MXNet under test. It runs only for a pattern that spells its name."""

from __future__ import annotations

from typing import Any

from mxbench.suite import FoundCases, Params, Steps, grid


class AllOperators(Steps):
    """Each on about side × side values."""

    name, version, verifies_full = "all_operators", 1, False
    params: Any = ([], [])
    param_names = ["op", "side"]

    def find_cases(self) -> FoundCases:
        from bench_models import all_operators

        has_gradient = all_operators.registered()
        names = sorted(has_gradient, key=str.lower)
        forward_only = grid(op=[name for name in names if not has_gradient[name]])
        return FoundCases(grid(op=names, side=[128]), grid(op=names, side=[1024]), forward_only)

    def build(self, op: str, side: int, dtype: str = "float32") -> Any:
        from bench_models import all_operators

        return all_operators.build(self.device, dtype, op=op, side=side)

    def least_values(self, params: Params) -> float:
        return 2 * params["side"] ** 2
