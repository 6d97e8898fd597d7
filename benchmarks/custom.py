from mxbench.suite import Suite, grid

OPERATORS = ["weighted_logistic_regression", "spatial_dropout", "log_sum_exp", "constant"]
TINY: dict[str, list] = {"kind": ["custom"], "batch": [8], "channels": [16], "side": [4]}

suite = Suite(
    "custom",
    version=1,
    small=grid(op=OPERATORS, kind=["custom", "builtin"], batch=[8], channels=[32], side=[16]),
    full=grid(op=OPERATORS, kind=["custom", "builtin"], batch=[64], channels=[128], side=[48]),
    verifies_full=False,
    checks=[
        *grid(op=OPERATORS, **TINY, dtype=["float16", "float32", "float64"]),
        *grid(op=OPERATORS, **TINY, req=["add"]),
        *grid(op=["spatial_dropout"], **TINY, p=[0, 1]),
        *grid(op=["log_sum_exp"], **TINY, axis=[0, -1], keepdims=[True, False], extreme=[True]),
    ],
)
