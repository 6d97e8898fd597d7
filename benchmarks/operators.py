from mxbench.suite import Suite, grid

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

suite = Suite(
    "operators",
    version=1,
    small=grid(op=OPERATORS, dtype=DTYPES, batch=[8], channels=[32], side=[24]),
    full=grid(op=OPERATORS, dtype=DTYPES, batch=[64], channels=[128], side=[48]),
    verifies_full=False,
)
