"""Translates the operators that make arrays, rearrange them, or pick from them."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np
import onnx

from ..layer import Layer, Refused

LAST, BEFORE_THE_FIRST = 2**63 - 1, -(2**63)  # ONNX clips the bounds of a slice to the axis


def filled(layer: Layer) -> str:
    """A size of 0 stands for one that other layers decide, such as the batch of a first state."""
    value = onnx.numpy_helper.from_array(np.full(1, layer.op == "_ones", layer.output.dtype))
    return layer.add("ConstantOfShape", layer.output_sizes(), value=value)


def arange(layer: Layer) -> str:
    sizes = layer.output_sizes()
    count = layer.add("ReduceProd", sizes, keepdims=0)
    steps = layer.add("Div", layer.add("Range", np.int64(0), count, np.int64(1)), np.int64(layer["repeat"]))
    start = layer["start"] if layer.op != "_arange" or layer["stop"] is not None or layer["infer_range"] else 0
    return layer.add("Reshape", layer.add("Add", layer.add("Mul", layer.cast(steps), layer["step"]), start), sizes)


def reshape(layer: Layer) -> str:
    """ONNX knows the codes 0 and -1, and counts them from the front."""
    if layer["shape"] and min(layer["shape"]) >= -1 and not layer["reverse"]:
        return layer.add("Reshape", layer.inputs[0], layer["shape"])
    return layer.shaped_as_output(layer.inputs[0])


def broadcast_to(layer: Layer) -> str:
    """A size of 0 keeps the input's."""
    return layer.add("Expand", layer.inputs[0], [size or 1 for size in layer["shape"]])


def swap_axes(layer: Layer) -> str:
    swapped = {layer["dim1"]: layer["dim2"], layer["dim2"]: layer["dim1"]}
    return layer.transposed(layer.inputs[0], (swapped.get(axis, axis) for axis in range(layer.output.rank)))


def strided_slice(layer: Layer) -> str:
    steps = [step or 1 for step in layer["step"] or [1] * len(layer["begin"])]
    begins = [(0 if step > 0 else LAST) if at is None else at for at, step in zip(layer["begin"], steps)]
    ends = [(LAST if step > 0 else BEFORE_THE_FIRST) if at is None else at for at, step in zip(layer["end"], steps)]
    return layer.add("Slice", layer.inputs[0], begins, ends, list(range(len(steps))), steps)


def reverse(layer: Layer) -> str | Sequence[str]:
    if layer.attributes.get("use_sequence_length"):
        return layer.by_exporter()
    axes = layer["axis"] if layer.op == "reverse" else [0]
    backwards = [-1] * len(axes)
    return layer.add("Slice", layer.inputs[0], backwards, [BEFORE_THE_FIRST] * len(axes), axes, backwards)


def split(layer: Layer) -> Sequence[str]:
    if layer["sections"] and any(shape[layer["axis"]] % layer["sections"] for shape in layer.inputs[0].shapes):
        raise Refused("its sections are unequal")
    return layer.by_exporter()


def top(layer: Layer) -> Sequence[str]:
    """Translate `topk` and `argsort`. With no axis they flatten the array, and with no k they take the whole axis."""
    returned, k = layer.attributes.get("ret_typ", "indices"), layer.attributes.get("k", 0)
    if returned == "mask":
        raise Refused("it returns a mask")
    data = layer.add("Reshape", layer.inputs[0], [-1]) if layer["axis"] is None else layer.inputs[0]
    axis = layer["axis"] or 0
    count = [k] if k > 0 else layer.add("Gather", layer.add("Shape", data), [axis])
    values, indices = layer.add_with_outputs(2, "TopK", data, count, axis=axis, largest=int(not layer["is_ascend"]))
    if returned == "value":
        return [values]
    return [values, layer.cast(indices, layer["dtype"])] if returned == "both" else [layer.cast(indices)]


def embedding(layer: Layer) -> str:
    """MXNet clips an id to the vocabulary, so that a padding of -1 is the first row. To ONNX it is the last."""
    ids = layer.add("Clip", layer.cast(layer.inputs[0], "int64"), np.int64(0), np.int64(layer["input_dim"] - 1))
    return layer.add("Gather", layer.inputs[1], ids)


def one_hot(layer: Layer) -> str:
    """In MXNet a negative id turns nothing on. ONNX's OneHot would count it from the end."""
    ids = layer.add("Unsqueeze", layer.cast(layer.inputs[0], "int64"), [-1])
    is_on = layer.add("Equal", ids, np.arange(layer["depth"], dtype="int64"))
    return layer.add("Where", is_on, layer["on_value"], layer["off_value"])


TRANSLATIONS: dict[str, Any] = {
    "_zeros": filled,
    "_ones": filled,
    "_arange": arange,
    "_contrib_arange_like": arange,
    "Reshape": reshape,
    "broadcast_to": broadcast_to,
    "SwapAxis": swap_axes,
    "slice": strided_slice,
    "reverse": reverse,
    "SequenceReverse": reverse,
    "_split_v2": split,
    "topk": top,
    "argsort": top,
    "Embedding": embedding,
    "one_hot": one_hot,
}
