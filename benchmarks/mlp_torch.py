from mxbench.suite import Suite

from ._cases import MLP_FULL, MLP_SMALL

suite = Suite("mlp_torch", version=1, framework="torch", small=MLP_SMALL, full=MLP_FULL, floor="mlp_floor")
