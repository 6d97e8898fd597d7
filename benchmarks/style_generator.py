from mxbench.suite import Suite, grid

suite = Suite(
    "style_generator",
    version=1,
    small=grid(batch=[1], scales=[5]),
    full=grid(batch=[4, 16], scales=[5, 6]),
    verifies_full=False,
)
