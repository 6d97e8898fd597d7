"""An ONNX file's inputs: their shapes, types and roles."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import numpy as np
import onnx
from google.protobuf.message import DecodeError

from ..user_model.files import read_bytes
from ..user_model.given import Shape, Sized, by_name, size_inputs
from ..user_model.names import listed, spelled
from ..user_model.variables import FED, VARIABLES_KEY, Variable, fill
from ..workload import BadInput, Values

MOVES = ("Cast", "Reshape", "Transpose", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split", "Identity", "Expand")


def read_model(path: Path) -> Any:
    try:
        model = onnx.load_model_from_string(read_bytes(path))
    except DecodeError as error:
        raise BadInput(f"{path} is truncated, or is not an ONNX model. Copy or export it again.") from error
    if not model.graph.output:
        raise BadInput(f"{path} holds no ONNX graph. Copy or export it again.")
    return model


def stored_weights(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the floating-point weights that the file itself holds."""
    for weight in read_model(path).graph.initializer:
        is_float = weight.data_type in (onnx.TensorProto.FLOAT, onnx.TensorProto.DOUBLE)
        if is_float and weight.data_location != onnx.TensorProto.EXTERNAL:
            yield weight.name, onnx.numpy_helper.to_array(weight)


def choose_inputs(
    path: Path,
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    batch: int | None,
    chosen: Mapping[str, Sequence],
) -> tuple[list[Variable], Values]:
    model = read_model(path)
    constants = {weight.name for weight in model.graph.initializer}
    types = {each.name: each.type.tensor_type for each in model.graph.input if each.name not in constants}
    if not types or not all(each.elem_type for each in types.values()):
        raise BadInput(f"{path} must take tensors, and one at least.")
    declared = {
        name: [max(size.dim_value, 0) or size.dim_param for size in each.shape.dim] for name, each in types.items()
    }
    ours = _saved_variables(model, path)
    roles = {name: (ours[name].role, ours[name].limit) if name in ours else _role(model.graph, name) for name in types}
    for name, (role, limit) in by_name(chosen, list(types), types, path).items():
        roles[name] = role, limit or roles[name][1]

    def find_axis(name: str, shape: Shape) -> int | None:
        named = [axis for axis, size in enumerate(declared[name]) if re.search("batch", str(size), re.IGNORECASE)]
        return ours[name].batch_axis if name in ours else named[0] if named else None

    fed = [name for name in types if roles[name][0] in FED] or list(types)
    files, given = by_name(files, fed, types, path), by_name(shapes, fed, types, path)
    stated = {name: tuple(shape) for name, shape in given.items()}
    for name in (name for name in types if name not in given):
        axis = find_axis(name, ()) or 0
        if all(isinstance(size, int) or number == axis for number, size in enumerate(declared[name])):
            stated[name] = tuple(size if isinstance(size, int) else 0 for size in declared[name])
        elif name not in files:
            example = spelled([str(size or "SIZE").upper() for size in declared[name]])
            raise BadInput(f"{path} leaves the shape of {name} open. Pass --shape {name}={example}.")
    sized = size_inputs(next((name for name in fed if name in files), fed[0]), stated, files, find_axis, batch)
    _check_fit(sized, declared, path)

    def variable(name: str, each: Sized) -> Variable:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(types[name].elem_type).name
        return Variable(name, roles[name][0], each.shape, dtype, each.batch_axis, roles[name][1])

    return fill([variable(*item) for item in sized.items()], sized)


def _saved_variables(model: Any, path: Path) -> dict[str, Variable]:
    text = next((each.value for each in model.metadata_props if each.key == VARIABLES_KEY), "[]")
    try:
        return {fields["name"]: Variable(**fields) for fields in json.loads(text)}
    except (ValueError, TypeError, KeyError) as error:
        raise BadInput(f"{path}: its metadata {VARIABLES_KEY} is damaged. Export it again.") from error


def _role(graph: Any, name: str) -> tuple[str, int]:
    """An index, where it picks rows of a weight, with transposes, reshapes, casts and slices looked through."""
    carriers, limits, sizes = {name}, [], {weight.name: weight.dims for weight in graph.initializer}
    for node in graph.node:
        if node.op_type in MOVES and node.input[0] in carriers:
            carriers.update(node.output)
        elif node.op_type == "Gather" and node.input[1] in carriers and node.input[0] in sizes:
            limits.append(sizes[node.input[0]][next((each.i for each in node.attribute if each.name == "axis"), 0)])
    return ("index", min(limits)) if limits else ("input", 0)


def _check_fit(sized: Mapping[str, Sized], declared: Mapping[str, Sequence[int | str]], path: Path) -> None:
    def fits(shape: Shape, sizes: Sequence[int | str]) -> bool:
        return len(shape) == len(sizes) and all(a == b or isinstance(b, str) for a, b in zip(shape, sizes))

    wrong = [
        f"{name} at {spelled([size or '?' for size in declared[name]])}, and not {spelled(each.shape)}"
        for name, each in sized.items()
        if declared[name] and not fits(each.shape, declared[name])
    ]
    if wrong:
        raise BadInput(f"{path} fixes {listed(wrong, '; ')}. Use that shape, or export it with the axis left open.")
