"""Variables that keep a user's model from failing in oneDNN on the CPU.

MXNet reads them once in a process, so each needs a launcher of its own. That launcher's facts then record it.
"""

import contextlib
from collections.abc import Callable

from ..worker.adjustments import Adjustment
from .workers import Fault

# Which models fail depends on the CPU, so these are tried, the mildest first. The first mends "We can't generate TBlob
# for MKLDNN data" at the second step, and the second a Deconvolution with a target_shape.
FOR_A_FAILURE = (
    Adjustment("MXNET_DISABLE_MKLDNN_FC_OPT", "1", "it fails when oneDNN fuses its dense layers"),
    Adjustment("MXNET_MKLDNN_ENABLED", "0", "it fails on oneDNN"),
)


def first_that_helps(runs_with: Callable[[Adjustment], bool]) -> Adjustment | None:
    """Find a remedy for a model that has failed. A try that raises a fault has not helped."""
    for remedy in FOR_A_FAILURE:
        with contextlib.suppress(Fault):
            if runs_with(remedy):
                return remedy
    return None
