from mxbench.suite import Suite, grid

suite = Suite(
    "resnet152", version=1, small=grid(batch=[1]), full=grid(batch=[8, 32]), trains=False, verifies_full=False
)
