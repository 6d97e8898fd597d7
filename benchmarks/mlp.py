from mxbench.suite import Suite

from ._cases import MLP_FULL, MLP_SMALL

suite = Suite("mlp", version=1, small=MLP_SMALL, full=MLP_FULL, floor="mlp_floor")
