"""How each operator is written in ONNX. tests/bench_models/test_onnx_operators.py holds each against MXNet.

A translation writes a layer's nodes and returns the names of its outputs, or raises `Refused`. MXNet's exporter writes
the operators that it gets right. The modules here write those that it gets wrong for some attribute or shape.
"""

from __future__ import annotations

from typing import Callable, Sequence

from ..layer import Layer
from . import activations, arithmetic, arrays, detection, normalisation, pictures, recurrent

LOSSES = activations.LOSSES
BY_EXPORTER = (
    "abs", "arccos", "arcsin", "arctan", "ceil", "clip", "cos", "exp", "floor", "hard_sigmoid", "log", "log2",
    "logical_not", "negative", "reciprocal", "relu", "sigmoid", "sin", "sqrt", "square", "tan", "tanh", "Activation",
    "add_n", "elemwise_add", "elemwise_div", "elemwise_mul", "elemwise_sub", "_maximum", "_minimum", "_power",
    "broadcast_add", "broadcast_div", "broadcast_minimum", "broadcast_mod", "broadcast_mul", "broadcast_power",
    "broadcast_sub", "broadcast_equal", "broadcast_not_equal", "broadcast_greater", "broadcast_greater_equal",
    "broadcast_lesser", "broadcast_lesser_equal", "broadcast_logical_and", "broadcast_logical_or",
    "broadcast_logical_xor", "_equal_scalar", "_greater_scalar", "_lesser_scalar", "where", "argmax", "argmin",
    "BlockGrad", "_copy", "Cast", "Dropout", "Flatten", "Concat", "_rnn_param_concat", "stack", "SliceChannel",
    "expand_dims", "squeeze", "transpose", "reshape_like", "repeat", "tile", "broadcast_axis", "broadcast_like",
    "slice_axis", "slice_like", "take", "gather_nd", "Pad", "SequenceMask", "depth_to_space", "space_to_depth",
    "ones_like", "zeros_like", "shape_array", "size_array", "FullyConnected", "InstanceNorm", "LRN", "ROIPooling",
    "_contrib_box_decode", "_contrib_div_sqrt_dim", "_contrib_interleaved_matmul_selfatt_qk",
    "_contrib_interleaved_matmul_selfatt_valatt",
)  # fmt: skip

TRANSLATIONS: dict[str, Callable[[Layer], str | Sequence[str]]] = {
    **dict.fromkeys(BY_EXPORTER, Layer.by_exporter),
    **activations.TRANSLATIONS,
    **arithmetic.TRANSLATIONS,
    **arrays.TRANSLATIONS,
    **detection.TRANSLATIONS,
    **normalisation.TRANSLATIONS,
    **pictures.TRANSLATIONS,
    **recurrent.TRANSLATIONS,
}
