from mxbench.suite import Suite, grid

suite = Suite("yolo", version=1, small=grid(batch=[1]), full=grid(batch=[8, 16]), verifies_full=False)
