"""Inference with a user's checkpoint. Nothing in its files is unpickled or executed."""

from __future__ import annotations

import contextlib
import json
import math
import warnings
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import mxnet as mx
import numpy as np

from ..graphs import count_flops, seeded_weight
from ..on_mxnet import Bound
from ..seeded import draw, draw_classes
from ..workload import BadInput, Unsupported, Values, Workload
from .inputs import Roles, choose_inputs, find_roles, listed
from .params_file import read_params
from .shapes import check_memory, infer_shapes
from .symbol_file import cut_at, read_symbol, reason


def build(
    device: str,
    *,
    symbol: str,
    params: str | None,
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    output: str | None = None,
    batch: int | None = None,
) -> Workload:
    """`symbol` and `params` are paths; `files` maps inputs to .npy files. The name "" means the only input."""
    path, whole = Path(symbol), read_symbol(Path(symbol))
    network = cut_at(whole, output, path) if output else whole
    stored = read_params(Path(params)) if params else {}
    roles = find_roles(network, stored, named={*shapes, *files})
    if params and (missing := [name for name in roles.weights if name not in stored]):
        raise BadInput(f"{params} lacks {len(missing)} of the model's weights: {listed(missing)}.")
    inputs, arrays = choose_inputs(path, roles, whole.list_inputs(), shapes, files, batch)

    with _blaming(path):
        needed = infer_shapes(network, inputs, stored, path)
        weights = {name: stored[name] for name in roles.weights if name in stored}
        if wrong := [f"{n} is {w.shape}, not {needed[n]}" for n, w in weights.items() if w.shape != needed[n]]:
            raise BadInput(f"{params} does not fit the model at the input {inputs}: {listed(wrong, '; ')}.")
        check_memory(network, needed, device, path)
        dtypes = _infer_dtypes(network, weights, roles)
        values = {
            name: weights[name] if name in weights else _fill(name, shape, dtypes[name], roles, arrays.get(name))
            for name, shape in needed.items()
        }
        outputs = [
            f"{name}#{i}" if name in network.list_outputs()[:i] else name
            for i, name in enumerate(network.list_outputs())
        ]
        bound = Bound(network, device, values, [], outputs)

    described = " ".join(f"{name}={','.join(map(str, shape))}" for name, shape in inputs.items())
    seeded = "" if params or not roles.weights else "there is no .params file, so it ran on seeded weights"
    return Workload(
        bound.forward,
        None,
        lambda: _in_float64(network, values, outputs),
        values,
        items=next(iter(inputs.values()))[0],
        forward_flops=count_flops(network, needed)[0],
        deterministic=not roles.random,
        dtype="float16" if "float16" in dtypes.values() else "float32",
        note="; ".join(filter(None, [f"input {described}", output and f"cut at {output}", seeded])),
    )


@contextlib.contextmanager
def _blaming(path: Path) -> Iterator[None]:
    try:
        yield
    except mx.MXNetError as error:
        if "out of memory" in str(error):
            raise
        raise BadInput(f"{path}: MXNet cannot set this model up: {reason(error)}") from error


def _infer_dtypes(network: Any, weights: Values, roles: Roles) -> dict[str, str]:
    names = network.list_arguments() + network.list_auxiliary_states()
    known = {name: weights[name].dtype.type for name in network.list_arguments() if name in weights}
    # An input takes its type from the weights that it meets; behind a cast it meets none.
    for guesses in ({}, {name: np.float32 for name in roles.inputs if name not in roles.typed}):
        with contextlib.suppress(mx.MXNetError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            arguments, _, states = network.infer_type(**known, **guesses)
            if arguments:
                return {name: np.dtype(kind).name for name, kind in zip(names, arguments + states)}
    floats = {weight.dtype.name for weight in weights.values()}
    return {name: roles.typed.get(name, "float16" if "float16" in floats else "float32") for name in names}


def _fill(name: str, shape: tuple[int, ...], dtype: str, roles: Roles, given: np.ndarray | None) -> np.ndarray:
    if given is not None:
        return np.resize(given, shape).astype(dtype)  # another batch size repeats the rows
    if name in roles.weights:
        return seeded_weight(name, shape, dtype)
    if name in roles.vocabularies:
        return draw_classes(name, math.prod(shape), roles.vocabularies[name], dtype).reshape(shape)
    return draw(name, shape, dtype) if name in roles.inputs and dtype.startswith("float") else np.zeros(shape, dtype)


def _in_float64(network: Any, values: Values, outputs: Sequence[str]) -> Values:
    """The same graph on the CPU, with every float widened."""
    graph = json.loads(network.tojson())
    for attributes in (node.get("attrs", {}) for node in graph["nodes"]):
        attributes.pop("__dtype__", None)
        if attributes.get("dtype") in ("float16", "float32") and "op_type" not in attributes:
            attributes["dtype"] = "float64"
    wide = {name: value.astype(float) if value.dtype.kind == "f" else value for name, value in values.items()}
    try:
        bound = Bound(mx.sym.load_json(json.dumps(graph)), "cpu", wide, [], outputs)
        return {name: array.asnumpy() for name, array in bound.forward().items()}
    except mx.MXNetError as error:
        raise Unsupported(f"the model does not run in float64, so it has no reference: {reason(error)}") from error
