from mxbench.suite import Suite

from ._cases import DEEPBENCH, GATED_FULL, GATED_SMALL, RNN_FULL, RNN_HALF, RNN_SMALL

suite = Suite("rnn_floor", version=1, small=RNN_SMALL + GATED_SMALL, full=RNN_FULL + RNN_HALF + GATED_FULL + DEEPBENCH)
