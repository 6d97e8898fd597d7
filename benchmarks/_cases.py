"""Cases that several implementations share, so that their times can be compared."""

from mxbench.suite import grid

MLP_SMALL = [
    *grid(batch=[256], hidden=[256], layers=[1]),
    *grid(batch=[512], hidden=[512], layers=[1]),
    *grid(batch=[64], hidden=[128], layers=[50]),
]
MLP_FULL = grid(batch=[512, 1024, 2048, 4096], hidden=[512, 1024, 2048], layers=[1, 50])

RNN_SMALL = [
    *grid(batch=[64], hidden=[128], input=[256], steps=[30], layers=[1, 2]),
    *grid(batch=[100, 256], hidden=[512], input=[256], steps=[30], layers=[1]),
]
RNN_FULL = grid(batch=[64, 128, 256], hidden=[512, 1024, 2048, 4096], input=[256], steps=[50], layers=[1])

RNN_HALF = grid(batch=[256], hidden=[1024, 4096], input=[256], steps=[50], layers=[1], dtype=["float16"])

GATED_SMALL = grid(batch=[64], hidden=[128], input=[256], steps=[30], layers=[1], cell=["lstm", "gru"])
GATED_FULL = grid(batch=[128], hidden=[1024, 2048], input=[256], steps=[50], layers=[1], cell=["lstm", "gru"])

DEEPBENCH = [
    {"batch": batch, "hidden": hidden, "input": hidden, "steps": 50, "layers": 1, "cell": "relu"}
    for hidden in (1760, 2048, 2560)
    for batch in (16, 32, 64, 128)
]
