"""Translates the normalising layers."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..layer import Layer


def batch_norm(layer: Layer) -> str:
    """With `fix_gamma`, the symbol's default, MXNet takes gamma for 1, whatever is stored."""
    data, gamma, *others = layer.inputs
    order, axis = list(range(data.rank)), layer.attributes.get("axis", 1)
    order[1], order[axis] = axis, 1
    scale = np.ones(gamma.shapes[0], data.dtype) if layer["fix_gamma"] else layer.cast(gamma)
    inputs = layer.transposed(data, order), scale, *map(layer.cast, others)
    return layer.transposed(layer.add("BatchNormalization", *inputs, epsilon=layer["eps"]), order)


def layer_norm(layer: Layer) -> str:
    data, axis = layer.inputs[0], layer["axis"]
    return _scaled(layer, _standardised(layer, data.name, axis), data.rank - 1 - axis)


def group_norm(layer: Layer) -> str:
    """MXNet 1 has a gamma and a beta for each group, and not for each channel."""
    groups = layer.add("Reshape", layer.inputs[0], [0, layer["num_groups"], -1])
    return layer.shaped_as_output(_scaled(layer, _standardised(layer, groups, 2), 1))


def _standardised(layer: Layer, data: str, axis: int) -> str:
    centred = layer.add("Sub", data, layer.add("ReduceMean", data, axes=[axis]))
    variance = layer.add("ReduceMean", layer.add("Pow", centred, 2), axes=[axis])
    return layer.add("Div", centred, layer.add("Sqrt", layer.add("Add", variance, layer["eps"])))


def _scaled(layer: Layer, data: str, axes_behind: int) -> str:
    """Apply gamma and beta along the axis that has so many others behind it."""
    shape = [-1] + [1] * axes_behind
    gamma, beta = (layer.add("Reshape", each, shape) if axes_behind else each for each in layer.inputs[1:])
    return layer.add("Add", layer.add("Mul", data, gamma), beta)


def l2_normalisation(layer: Layer) -> str:
    data = layer.inputs[0]
    axes = {"instance": range(1, data.rank), "channel": [1], "spatial": range(2, data.rank)}[layer["mode"]]
    squares = layer.add("ReduceSum", layer.add("Mul", data, data), list(axes))
    return layer.add("Div", data, layer.add("Sqrt", layer.add("Add", squares, layer["eps"])))


TRANSLATIONS: dict[str, Any] = {
    "BatchNorm": batch_norm,
    "BatchNorm_v1": batch_norm,
    "LayerNorm": layer_norm,
    "GroupNorm": group_norm,
    "L2Normalization": l2_normalisation,
}
