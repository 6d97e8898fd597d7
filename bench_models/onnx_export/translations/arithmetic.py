"""Translates arithmetic with a scalar, reductions and matrix products."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..layer import Layer

ARRAY_FIRST = {
    "_plus_scalar": "Add",
    "_minus_scalar": "Sub",
    "_mul_scalar": "Mul",
    "_div_scalar": "Div",
    "_power_scalar": "Pow",
    "_maximum_scalar": "Max",
    "_minimum_scalar": "Min",
}
SCALAR_FIRST = {"_rminus_scalar": "Sub", "_rdiv_scalar": "Div"}
REDUCTIONS = {"sum": "ReduceSum", "mean": "ReduceMean", "prod": "ReduceProd", "max": "ReduceMax", "min": "ReduceMin"}


def with_scalar(layer: Layer) -> str:
    """MXNet's exporter tells `1 - x` from `x - 1` by the layer's name."""
    data, scalar = layer.cast(layer.inputs[0]), float(layer["scalar"])
    if layer.op in SCALAR_FIRST:
        return layer.add(SCALAR_FIRST[layer.op], scalar, data)
    return layer.add(ARRAY_FIRST[layer.op], data, scalar)


def reduction(layer: Layer) -> str:
    op = f"ReduceL{layer['ord']}" if layer.op == "norm" else REDUCTIONS[layer.op]
    data, every_axis, keepdims = layer.cast(layer.inputs[0]), range(layer.inputs[0].rank), int(layer["keepdims"])
    axes = list(layer["axis"] or every_axis)
    if layer["axis"] and layer.attributes.get("exclude"):
        axes = [axis for axis in every_axis if axis not in axes]
    if not axes:
        return data
    if op == "ReduceSum":
        return layer.add(op, data, axes, keepdims=keepdims)
    return layer.add(op, data, axes=axes, keepdims=keepdims)


def dot(layer: Layer) -> str:
    """It sums over one axis of each array, and keeps all their others. ONNX would take those for a batch."""
    a, b = layer.inputs
    left = layer.transposed(a, np.roll(range(a.rank), -int(layer["transpose_a"])))
    right = layer.transposed(b, np.roll(range(b.rank), int(layer["transpose_b"])))
    product = layer.add("MatMul", left, layer.add("Flatten", right) if b.rank > 2 else right)
    return product if a.rank >= b.rank == 2 else layer.shaped_as_output(product)


def batched_product(layer: Layer) -> str:
    rank = layer.output.rank
    rows, columns = layer.attributes.get("axis", rank - 2), rank - 1
    batch = [axis for axis in range(columns) if axis != rows]
    factors = [
        layer.transposed(factor, [*batch, columns, rows] if layer[flag] else [*batch, rows, columns])
        for factor, flag in zip(layer.inputs, ("transpose_a", "transpose_b"))
    ]
    product = layer.transposed(layer.add("MatMul", *factors), np.argsort([*batch, rows, columns]))
    alpha = layer.attributes.get("alpha", 1)
    return product if alpha == 1 else layer.add("Mul", product, alpha)


TRANSLATIONS: dict[str, Any] = {
    **dict.fromkeys((*ARRAY_FIRST, *SCALAR_FIRST), with_scalar),
    **dict.fromkeys((*REDUCTIONS, "norm"), reduction),
    "dot": dot,
    "batch_dot": batched_product,
    "_linalg_gemm2": batched_product,
}
