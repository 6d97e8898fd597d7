from mxbench.suite import Suite

from ._cases import DEEPBENCH, GATED_FULL, GATED_SMALL, RNN_FULL, RNN_HALF, RNN_SMALL

suite = Suite(
    "rnn_fused",
    version=1,
    small=RNN_SMALL + GATED_SMALL,
    full=RNN_FULL + RNN_HALF + GATED_FULL,
    floor="rnn_floor",
)
deepbench = Suite(
    "rnn_fused_deepbench",
    version=1,
    workload="rnn_fused",
    small=[],
    full=DEEPBENCH,
    floor="rnn_floor",
    note="These times include the input projection, which DeepBench leaves out: do not compare them with its table.",
)
