"""Translates convolutions, pooling, resizing and cropping."""

from __future__ import annotations

import functools
import math
from typing import Any, Sequence

import numpy as np

from ..layer import Layer, Refused


def convolution(layer: Layer) -> str:
    return layer.add("Conv", *layer.inputs, **_filter(layer), pads=2 * _along_each_axis(layer, "pad", 0))


def deconvolution(layer: Layer) -> str:
    """A `target_shape` replaces `pad` and `adj`."""
    window, pads, added = _filter(layer), _along_each_axis(layer, "pad", 0), _along_each_axis(layer, "adj", 0)
    if any(layer["target_shape"]):
        sizes = layer.inputs[0].fixed(range(2, layer.output.rank))
        reach = np.multiply(window["dilations"], np.subtract(window["kernel_shape"], 1)) + 1
        excess = np.multiply(window["strides"], np.subtract(sizes, 1)) + reach - layer["target_shape"]
        pads, added = ((excess + 1) // 2).tolist(), (excess % 2).tolist()
    return layer.add("ConvTranspose", *layer.inputs, **window, pads=2 * pads, output_padding=added)


def _filter(layer: Layer) -> dict[str, Any]:
    if not _has_channels_first(layer):
        raise Refused(f"its layout is {layer['layout']}")
    return {
        "kernel_shape": layer["kernel"],
        "strides": _along_each_axis(layer, "stride", 1),
        "dilations": _along_each_axis(layer, "dilate", 1),
        "group": layer["num_group"],
    }


def _has_channels_first(layer: Layer) -> bool:
    return (layer["layout"] or "NC").startswith("NC")


def _along_each_axis(layer: Layer, attribute: str, default: int) -> list[int]:
    return list(layer[attribute] or [default] * (layer.output.rank - 2))


def pooling(layer: Layer) -> str:
    rank = layer.output.rank
    order = list(range(rank)) if _has_channels_first(layer) else [0, rank - 1, *range(1, rank - 1)]
    windows, data = _Windows(layer, order[2:]), layer.transposed(layer.inputs[0], order)
    power = layer["p_value"] if layer["pool_type"] == "lp" else 1
    if layer["pool_type"] == "max":
        pooled = windows.pool("MaxPool", data)
    elif layer["pool_type"] == "avg":
        pooled = windows.mean(data)
    elif power == 1:  # MXNet takes no absolute values, as ONNX's LpPool does
        pooled = windows.total(data)
    else:
        total = windows.total(layer.add("Pow", data, power))
        pooled = layer.add("Mul", layer.add("Sign", total), layer.add("Pow", layer.add("Abs", total), 1 / power))
    return layer.transposed(pooled, np.argsort(order))


class _Windows:
    """A pooling layer's windows along its spatial `axes`. Under MXNet's convention "full", the last one
    may reach past the padding. That is written as more padding, since ONNX's `ceil_mode` counts windows otherwise."""

    def __init__(self, layer: Layer, axes: Sequence[int]) -> None:
        self._layer, self._sizes, self._counts = layer, layer.inputs[0].fixed(axes), layer.output.fixed(axes)
        self._kernel = self._sizes if layer["global_pool"] else list(layer["kernel"])
        self._strides, self._pads = _along_each_axis(layer, "stride", 1), _along_each_axis(layer, "pad", 0)
        reach = np.multiply(np.subtract(self._counts, 1), self._strides) + self._kernel - self._pads - self._sizes
        self._ends = np.maximum(reach, self._pads).tolist()

    def pool(self, op: str, data: str, **attributes: int) -> str:
        if self._layer["global_pool"]:
            return self._layer.add(f"Global{op}", data)
        if any(end >= size for end, size in zip(self._ends, self._kernel)):
            raise Refused("one of its windows holds nothing but padding")
        pads = self._pads + self._ends
        return self._layer.add(op, data, kernel_shape=self._kernel, strides=self._strides, pads=pads, **attributes)

    def total(self, data: str) -> str:
        return self._layer.add("Mul", self.pool("AveragePool", data, count_include_pad=1), math.prod(self._kernel))

    def mean(self, data: str) -> str:
        """MXNet may count the layer's own padding, but never what lies past that."""
        layer = self._layer
        counts_padding = layer["count_include_pad"] is not False and any(self._pads) and not layer["global_pool"]
        mean = self.pool("AveragePool", data, count_include_pad=int(counts_padding))
        if not counts_padding or self._ends == self._pads:
            return mean
        axes = zip(self._kernel, self._sizes, self._pads, self._strides, self._counts)
        factors = [k / np.minimum(k, size + 2 * pad - stride * np.arange(n)) for k, size, pad, stride, n in axes]
        return layer.add("Mul", mean, functools.reduce(np.multiply.outer, factors).astype(layer.output.dtype))


def adaptive_pooling(layer: Layer) -> str:
    """Its windows differ in size, so each axis is averaged by a matrix product."""
    data, counts = layer.inputs[0], layer.output.fixed((2, 3))
    if counts == [1, 1]:
        return layer.add("GlobalAveragePool", data)
    rows, columns = (_averaging(*each).astype(data.dtype) for each in zip(data.fixed((2, 3)), counts))
    return layer.add("MatMul", rows, layer.add("MatMul", data, columns.T))


def _averaging(size: int, count: int) -> np.ndarray:
    matrix = np.zeros((count, size))
    for window in range(count):
        start, stop = window * size // count, math.ceil((window + 1) * size / count)
        matrix[window, start:stop] = 1 / (stop - start)
    return matrix


def upsampling(layer: Layer) -> str:
    if layer["sample_type"] == "bilinear":  # MXNet runs it as this deconvolution, with weights that may be learnt
        scale = layer["scale"]
        window = {"kernel_shape": [2 * scale - scale % 2] * 2, "strides": [scale] * 2, "pads": [scale // 2] * 4}
        return layer.add("ConvTranspose", *layer.inputs, **window, group=layer["num_filter"])
    (height,) = layer.output.fixed([2])
    how = {"mode": "nearest", "coordinate_transformation_mode": "half_pixel"}
    scales = [height // data.fixed([2])[0] for data in layer.inputs]
    parts = [layer.add("Resize", x, "", np.array([1, 1, s, s], "float32"), **how) for x, s in zip(layer.inputs, scales)]
    if len(parts) == 1:
        return parts[0]
    return layer.add("Sum", *parts) if layer["multi_input_mode"] == "sum" else layer.add("Concat", *parts, axis=1)


def bilinear_resize(layer: Layer) -> str:
    """Its modes only choose the output's size."""
    how = "align_corners" if layer["align_corners"] else "pytorch_half_pixel"
    sizes = layer.output_sizes()
    return layer.add("Resize", layer.inputs[0], "", "", sizes, mode="linear", coordinate_transformation_mode=how)


def crop(layer: Layer) -> str:
    data, sizes = layer.inputs[0], layer.output.fixed((2, 3))
    centred = [(whole - size) // 2 for whole, size in zip(data.fixed((2, 3)), sizes)]
    starts = centred if layer["center_crop"] else layer["offset"]
    return layer.add("Slice", data, starts, [start + size for start, size in zip(starts, sizes)], [2, 3])


TRANSLATIONS: dict[str, Any] = {
    "Convolution": convolution,
    "Convolution_v1": convolution,
    "Deconvolution": deconvolution,
    "Pooling": pooling,
    "_contrib_AdaptiveAvgPooling2D": adaptive_pooling,
    "UpSampling": upsampling,
    "_contrib_BilinearResize2D": bilinear_resize,
    "Crop": crop,
}
