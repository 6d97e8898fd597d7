from mxbench.suite import Suite

from ._cases import RNN_FULL, RNN_HALF, RNN_SMALL

suite = Suite("rnn_tuned", version=1, small=RNN_SMALL, full=RNN_FULL + RNN_HALF, floor="rnn_floor")
