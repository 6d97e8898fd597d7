from mxbench.suite import Suite

from ._cases import RNN_FULL, RNN_SMALL

suite = Suite("rnn_ndarray", version=1, small=RNN_SMALL, full=RNN_FULL, floor="rnn_floor")
