"""Reads a layer's attributes as MXNet does, with the types and defaults of its own registry of operators."""

from __future__ import annotations

import re
from typing import Any

from ..all_operators.registry import arguments
from ..checkpoint.graph import Node

AXES = ("axis", "axes", "dim", "dim1", "dim2")
ADD_AN_AXIS = ("expand_dims", "stack")  # their axis is one of the output's


def read_attributes(node: Node, rank: int) -> dict[str, Any]:
    """Return every attribute, stated or not, as a Python value. Axes count from the first of the `rank` that the
    layer's first input has."""
    attributes = dict(node["attrs"])
    for name, description in arguments(node["op"]).items():
        default = description.partition("default=")[2].strip("'") if "default=" in description else None
        if (text := attributes.get(name, default)) is not None:
            attributes[name] = _parse(text.strip(), description)
    for name in AXES:
        if attributes.get(name) and rank and node["op"] not in ADD_AN_AXIS:
            axes = attributes[name]
            attributes[name] = tuple(axis % rank for axis in axes) if isinstance(axes, tuple) else axes % rank
    return attributes


def _parse(text: str, description: str) -> Any:
    """MXNet's description of an attribute begins with its type, as in "boolean, optional, default=1"."""
    if text == "None":
        return None
    if description.startswith("boolean"):
        return text.lower() in ("true", "1")
    if description.startswith("Shape"):
        return tuple(None if item == "None" else int(item) for item in re.findall(r"-?\d+|None", text))
    if description.startswith(("int", "long")):
        return int(text)
    return float(text) if description.startswith(("float", "double")) else text
