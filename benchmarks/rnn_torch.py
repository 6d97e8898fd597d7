from mxbench.suite import Suite

from ._cases import RNN_FULL, RNN_HALF, RNN_SMALL

loop, fused = (
    Suite(
        name,
        version=1,
        workload="rnn_torch",
        arguments={"fused": is_fused},
        framework="torch",
        small=RNN_SMALL,
        full=RNN_FULL + RNN_HALF,
        floor="rnn_floor",
    )
    for name, is_fused in (("rnn_torch_loop", False), ("rnn_torch_fused", True))
)
