"""What the frameworks say when a card is full."""

import pytest

from mxbench.core.reason import Reason
from mxbench.worker.faults import shortage_in

ARENA = "bfc_arena.cc:376 void* onnxruntime::BFCArena::AllocateRawInternal Failed to allocate memory for requested buffer of size 9"


@pytest.mark.parametrize(
    ("message", "visible", "reason"),
    [
        ("Failed to find any forward convolution algorithm. with workspace size of 1073741824 bytes", "0", Reason.GPU_MEMORY),
        ("Failed to find any backprop-to-filter convolution algorithm.", "0", Reason.GPU_MEMORY),
        ("Check failed: err == CUBLAS_STATUS_SUCCESS (1 vs. 0) : Create cublas handle failed", "0", Reason.GPU_MEMORY),
        ("mshadow/./stream_gpu-inl.h:173: Check failed: err == CUDNN_STATUS_SUCCESS (4 vs. 0) : CUDNN_STATUS_INTERNAL_ERROR", "0", Reason.GPU_MEMORY),
        (ARENA, "0", Reason.GPU_MEMORY),
        (ARENA, "", Reason.HOST_MEMORY),
        ("RESOURCE_EXHAUSTED: Out of memory while trying to allocate 256.00GiB.", "1", Reason.GPU_MEMORY),
        ("cudnn_rnn.h:12: cuDNN: CUDNN_STATUS_INTERNAL_ERROR", "0", None),
    ],
)  # fmt: skip
def test_a_full_card_is_recognised(message, visible, reason):
    assert getattr(shortage_in(message, {"CUDA_VISIBLE_DEVICES": visible}), "reason", None) == reason
