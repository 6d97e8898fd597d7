"""Runs a model with the settings that keep it from oneDNN's faults on the CPU.

MXNet reads these variables once in a process, so they need a launcher of their own. Its facts then record them.
"""

import contextlib
from collections.abc import Sequence
from dataclasses import replace

from ..measure.failures import held_back
from ..measure.launcher import Launcher
from ..measure.workers import Fault
from ..worker.adjustments import Adjustment
from .variant import Variant

# Which models fail depends on the CPU, so these are tried, the mildest first. The first mends "We can't generate TBlob
# for MKLDNN data" at the second step, and the second a Deconvolution with a target_shape.
FOR_A_FAILURE = (
    Adjustment("MXNET_DISABLE_MKLDNN_FC_OPT", "1", "it fails when oneDNN fuses its dense layers"),
    Adjustment("MXNET_MKLDNN_ENABLED", "0", "it fails on oneDNN"),
)
FOR_WRONG_VALUES = Adjustment("MXNET_MKLDNN_ENABLED", "0", "oneDNN's SoftmaxOutput of four axes is wrong")


@held_back()
def apply(variants: Sequence[Variant], batches: Sequence[int | None], stack: contextlib.ExitStack) -> list[Variant]:
    """Return the variants, with a remedy if the last one needs it at any of the batches."""
    tried = variants[-1]
    if tried.launcher.card or tried.framework != "mxnet":
        return list(variants)
    for batch in batches:
        try:
            if tried.run_once(batch).is_wrong_in_onednn:
                return _adjusted(variants, FOR_WRONG_VALUES, stack)
        except Fault as fault:
            if fault.kind == "timeout" and batch == batches[0]:  # which a further try would only wait for again
                with tried.blamed():
                    raise
            if fault.kind != "failed":
                break
            for change in FOR_A_FAILURE:
                with contextlib.suppress(Fault):
                    remedied = _adjusted(variants, change, stack)
                    if not remedied[-1].run_once(batch).is_wrong_in_onednn:
                        return remedied
    return list(variants)


def _adjusted(variants: Sequence[Variant], change: Adjustment, stack: contextlib.ExitStack) -> list[Variant]:
    old = variants[-1].launcher
    settings = {**old.overrides, change.variable: change.value}
    launcher = Launcher(old.project, old.device, old.environment, settings, old.timeout, exclusive=False)
    stack.enter_context(launcher)
    caution = f"The model ran with {change.variable}={change.value}, since {change.reason}."
    return [replace(variant, launcher=launcher, cautions=(caution,)) for variant in variants]
