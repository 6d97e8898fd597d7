"""Single operators, each on batch × channels × side × side values."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps, grid

OPERATORS = [
    "FullyConnected",
    "Convolution_NCHW",
    "Convolution_NHWC",
    "Convolution_NCHW_no_bias_grad",
    "Convolution_NHWC_no_bias_grad",
    "Activation",
    "Concat",
    "ElementWiseSum",
    "UpSampling",
    "SwapAxis",
    "BlockGrad",
    "Reshape",
]
DTYPES = ["float16", "float32", "float64"]
CUSTOM = ["weighted_logistic_regression", "spatial_dropout", "log_sum_exp", "constant"]
KINDS = ["custom", "builtin"]
TINY: dict[str, list] = {"kind": ["custom"], "batch": [8], "channels": [16], "side": [4]}


class _OnImages(Steps):
    settable = ["dtype"]

    def least_values(self, params: Params) -> float:
        """An input, an output and their gradients."""
        return 4 * params["batch"] * params["channels"] * params["side"] ** 2


class Operators(_OnImages):
    """MXNet's own, in each dtype."""

    name, version, verifies_full = "operators", 1, False
    params = (OPERATORS, DTYPES, [64], [128], [48])
    param_names = ["op", "dtype", "batch", "channels", "side"]
    compared_over = ["dtype"]
    small = grid(op=OPERATORS, dtype=DTYPES, batch=[8], channels=[32], side=[24])
    limits = {"op": OPERATORS}

    def build(self, **case: Any) -> Any:
        from bench_models.operators import table

        return table.build(self.device, **case)


class Custom(_OnImages):
    """Python custom operators, beside the built-in ones that give the same result."""

    name, version, verifies_full = "custom", 1, False
    params = (CUSTOM, KINDS, [64], [128], [48])
    param_names = ["op", "kind", "batch", "channels", "side"]
    compared_over = ["kind"]
    small = grid(op=CUSTOM, kind=KINDS, batch=[8], channels=[32], side=[16])
    checks = [
        *grid(op=CUSTOM, **TINY, dtype=DTYPES),
        *grid(op=CUSTOM, **TINY, req=["add"]),
        *grid(op=["spatial_dropout"], **TINY, p=[0, 1]),
        *grid(op=["log_sum_exp"], **TINY, axis=[0, -1], keepdims=[True, False], extreme=[True]),
    ]
    limits = {"op": CUSTOM, "kind": KINDS}

    def build(self, **case: Any) -> Any:
        from bench_models.operators import custom

        return custom.build(self.device, **case)
