"""A model's variables other than its layers' weights, and the values that each role gets."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Mapping, Sequence

import numpy as np

from ..seeded import draw, draw_classes
from ..workload import BadInput, Values, Workload
from .given import Sized
from .names import listed, spelled

# The roles of what a caller has to feed. The others are weight, label and state.
FED = ("input", "index", "length", "boxes", "image_size")
VARIABLES_KEY = "mxbench.variables"  # under which an exported ONNX file keeps its inputs' roles


@dataclass(frozen=True)
class Variable:
    name: str
    role: str
    shape: tuple[int, ...]
    dtype: str
    batch_axis: int | None = None  # None where it has none, or where the shape was inferred
    limit: int = 0  # an index lies below it; a length, or a label that may not be 0, equals it
    source: str = ""  # where the values come from, for the user


@dataclass(frozen=True)
class UserModel(Workload):
    variables: Sequence[Variable] = ()
    has_seeded_weights: bool = False
    cautions: Sequence[str] = ()
    is_wrong_in_onednn: bool = False  # of a block, whose layers cannot be changed as a checkpoint's are


def fill(variables: Sequence[Variable], sized: Mapping[str, Sized]) -> tuple[list[Variable], Values]:
    """The variables with their sources, and their values. The first is the leading input."""
    described, values = [], {}
    for variable in variables:
        given = sized.get(variable.name)
        if given and given.array is not None:
            value, source = _checked(variable, given.array, given.file), given.file + given.remark
        else:
            value, source = _made_up(variable, variables[0])
        described.append(replace(variable, source=source))
        values[variable.name] = np.ascontiguousarray(value, variable.dtype)
    return described, values


def _checked(variable: Variable, array: np.ndarray, file: str) -> np.ndarray:
    """With a length past the end, an operator reads outside its array."""
    if variable.role == "length" and variable.limit and not 0 <= array.min() <= array.max() <= variable.limit:
        raise BadInput(
            f"{file} gives {variable.name} lengths from {array.min()} to {array.max()}, and the sequences have "
            f"{variable.limit} steps. If it holds no lengths, pass --role {variable.name}=input."
        )
    return array


def ids_out_of_range(variables: Sequence[Variable], values: Values) -> list[str]:
    """No error, since some models pad with -1."""
    ids = ((v, values[v.name].min(), values[v.name].max()) for v in variables if v.role == "index" and v.limit)
    return [
        f"{v.source} gives {v.name} ids from {low:.0f} to {high:.0f}, and the model has rows 0 to {v.limit - 1}."
        for v, low, high in ids
        if low < 0 or high >= v.limit
    ]


def _made_up(variable: Variable, lead: Variable) -> tuple[np.ndarray, str]:
    name, role, shape, limit = variable.name, variable.role, variable.shape, variable.limit
    if role in ("index", "length") and not limit:
        raise BadInput(f"The limit of the {role} {name} is not known. Pass --role {name}={role}:N, or --input.")
    if role == "index":
        return draw_classes(name, math.prod(shape), limit, variable.dtype).reshape(shape), f"seeded, below {limit}"
    if role in ("length", "label") and limit:
        return np.full(shape, limit), f"all {limit}"
    if role == "boxes" and len(lead.shape) == 4 and shape[-1] == 5:
        return _boxes(name, shape, lead.shape), "seeded boxes in the pictures"
    if role == "image_size" and len(lead.shape) == 4:
        return np.resize([*lead.shape[2:], 1], shape), "the pictures' height and width, at scale 1"
    if role == "input" and variable.dtype.startswith("float"):
        return draw(name, shape, variable.dtype), "seeded"
    return (np.ones(shape), "ones") if role == "input" else (np.zeros(shape), "zeros")


def _boxes(name: str, shape: tuple[int, ...], pictures: tuple[int, ...]) -> np.ndarray:
    """Each is a picture's number, then left, top, right and bottom."""
    count, (batch, _, height, width) = math.prod(shape[:-1]), pictures
    xs, ys = (
        np.sort(draw_classes(f"{name} {axis}", 2 * count, size, "float32").reshape(2, count), axis=0)
        for axis, size in (("x", width), ("y", height))
    )
    return np.stack([np.arange(count) % batch, xs[0], ys[0], xs[1], ys[1]], axis=1).reshape(shape)


def batch_of(variables: Sequence[Variable]) -> int:
    lead = variables[0]
    return 1 if lead.batch_axis is None else lead.shape[lead.batch_axis]


def describe_inputs(variables: Sequence[Variable]) -> str:
    return "input " + listed([f"{v.name}={spelled(v.shape)}" for v in variables if v.role in FED], " ")
