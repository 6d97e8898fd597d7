"""Writes a checkpoint as an ONNX file. It needs MXNet 1.9 and onnx."""

from __future__ import annotations

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np
import onnx

from ..checkpoint.graph import to_symbol
from ..checkpoint.loading import Loaded, load
from ..checkpoint.onednn import bind
from ..user_model.variables import VARIABLES_KEY
from .conversion import Conversion


def export(file: str, batches: Sequence[int], expected: str | None = None, **arguments: Any) -> dict[str, Any]:
    """With two batches or more, the batch axis is left open. With `expected`, every layer is an output, and MXNet's
    values at the first batch go to that file.

    Returns the names of the "inputs", and the "layers" by the names that they have in the file, in order."""
    models = [load("cpu", batch=batch, **arguments) for batch in batches[:2]]
    conversion = Conversion(models)
    exported = conversion.convert()
    if expected:
        _expose_layers(exported.graph, models[0], conversion, expected)
    inputs = [asdict(replace(variable, source="")) for variable in conversion.inputs]
    onnx.helper.set_model_props(exported, {VARIABLES_KEY: json.dumps(inputs)})
    onnx.save(exported, file)
    return {
        "inputs": [variable.name for variable in conversion.inputs],
        "layers": {name: conversion.graph["nodes"][number]["name"] for number, name in conversion.layers.items()},
    }


def _expose_layers(exported: Any, model: Loaded, conversion: Conversion, expected: str) -> None:
    """Make each layer's first output an output of the file, and save MXNet's values of them."""
    entries = [(number, 0) for number in conversion.layers]
    names = [conversion.tensors[entry].name for entry in entries]
    bound = bind(to_symbol(conversion.graph, entries), "cpu", model.values, [], names)
    values: dict[str, Any] = {f"forward: {name}": array.asnumpy() for name, array in bound.forward().items()}
    with Path(expected).open("wb") as file:
        np.savez(file, **values)
    exported.output.extend(onnx.ValueInfoProto(name=name) for name in names)
