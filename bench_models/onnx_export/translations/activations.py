"""Translates activations, softmaxes, and losses, each of which becomes what it computes in inference."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from ..layer import Layer


def leaky_relu(layer: Layer) -> str | Sequence[str]:
    data = layer.inputs[0]
    if layer["act_type"] == "rrelu":  # its slope is random only in training
        return layer.add("LeakyRelu", data, alpha=(layer["lower_bound"] + layer["upper_bound"]) / 2)
    if layer["act_type"] != "prelu":
        return layer.by_exporter()
    slopes = layer.inputs[1]
    along_channels = [-1] + [1] * (data.rank - 2)  # ONNX would apply them along the last axis
    return layer.add("PRelu", data, layer.add("Reshape", slopes, along_channels) if slopes.rank == 1 else slopes)


def softmax(layer: Layer) -> str:
    op, axis = "Softmax" if layer.op == "softmax" else "LogSoftmax", layer["axis"]
    data = layer.cast(layer.inputs[0])
    if layer["temperature"] not in (None, 1):
        data = layer.add("Div", data, layer["temperature"])
    if len(layer.inputs) == 1:
        return layer.add(op, data, axis=axis)
    size = layer.add("Gather", layer.add("Shape", data), np.int64(axis))
    along_the_axis = [-1] + [1] * (layer.output.rank - 1 - axis)
    positions = layer.add("Reshape", layer.add("Range", np.int64(0), size, np.int64(1)), along_the_axis)
    is_inside = layer.add("Less", positions, layer.add("Unsqueeze", layer.cast(layer.inputs[1], "int64"), [axis]))
    masked = layer.add("Where", is_inside, data, np.finfo(layer.output.dtype).min)
    return layer.add("Where", is_inside, layer.add(op, masked, axis=axis), 0)


def softmax_output(layer: Layer) -> str:
    """Unless it is told otherwise, it takes all axes but the first for one."""
    data = layer.inputs[0]
    if layer["multi_output"]:
        return layer.add("Softmax", data, axis=1)
    if layer["preserve_shape"] or data.rank == 2:
        return layer.add("Softmax", data, axis=-1)
    return layer.shaped_as_output(layer.add("Softmax", layer.add("Flatten", data), axis=1))


def softmax_activation(layer: Layer) -> str:
    return layer.add("Softmax", layer.inputs[0], axis=1 if layer["mode"] == "channel" else -1)


def sigmoid(layer: Layer) -> str:
    return layer.add("Sigmoid", layer.inputs[0])


def identity(layer: Layer) -> str:
    return layer.add("Identity", layer.inputs[0])


LOSSES: dict[str, Any] = {
    "SoftmaxOutput": softmax_output,
    **dict.fromkeys(("LogisticRegressionOutput", "weighted_logistic_regression"), sigmoid),
    **dict.fromkeys(("LinearRegressionOutput", "MAERegressionOutput", "SVMOutput", "MakeLoss", "make_loss"), identity),
}
TRANSLATIONS: dict[str, Any] = {
    "LeakyReLU": leaky_relu,
    "softmax": softmax,
    "log_softmax": softmax,
    "SoftmaxActivation": softmax_activation,
    **LOSSES,
}
