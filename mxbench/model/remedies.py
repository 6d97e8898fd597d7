"""Running a model with the settings that keep it from oneDNN's faults on the CPU."""

from collections.abc import Sequence
from dataclasses import replace

from ..core.reason import Reason
from ..sampling.failures import held_back
from ..sampling.remedies import first_that_helps
from ..sampling.workers import Fault
from ..worker.adjustments import Adjustment
from .variant import Variant

FOR_WRONG_VALUES = Adjustment("MXNET_MKLDNN_ENABLED", "0", "oneDNN's SoftmaxOutput of four axes is wrong")


@held_back()
def apply(variants: Sequence[Variant], batches: Sequence[int | None]) -> list[Variant]:
    """Return the variants, with a remedy if the last one needs it at any of the batches."""
    tried = variants[-1]
    if tried.launcher.card or tried.framework != "mxnet":
        return list(variants)
    for batch in batches:
        try:
            remedy = FOR_WRONG_VALUES if tried.run_once(batch).is_wrong_in_onednn else None
        except Fault as fault:
            if fault.reason == Reason.TIMEOUT and batch == batches[0]:  # which a further try would only wait for again
                with tried.blamed():
                    raise
            if fault.reason != Reason.FAILED:
                break
            remedy = _for_a_failure(tried, batch)
        if remedy:
            return [_with(variant, remedy) for variant in variants]
    return list(variants)


def _for_a_failure(variant: Variant, batch: int | None) -> Adjustment | None:
    return first_that_helps(lambda remedy: not _with(variant, remedy).run_once(batch).is_wrong_in_onednn)


def _with(variant: Variant, remedy: Adjustment) -> Variant:
    return replace(variant, launcher=variant.launcher.with_remedy(remedy))
