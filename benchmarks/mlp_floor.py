from mxbench.suite import Suite

from ._cases import MLP_FULL, MLP_SMALL

suite = Suite("mlp_floor", version=1, small=MLP_SMALL, full=MLP_FULL)
