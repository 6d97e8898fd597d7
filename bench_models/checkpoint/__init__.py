"""A user's checkpoint, in inference or training. Nothing in its files is unpickled or executed."""

from __future__ import annotations

import re
from functools import partial
from typing import Any, Mapping, Sequence

import mxnet as mx

from ..graphs import count_flops
from ..on_mxnet import Bound
from ..user_model.subnormals import subnormal_note
from ..user_model.variables import UserModel, batch_of, describe_inputs
from ..workload import Unsupported, Values
from .cautions import find_cautions
from .graph import Graph, kind, to_graph
from .loading import Loaded, blaming, load
from .onednn import bind, softmax_note
from .precision import in_dtype, precision_of
from .symbol_file import reason
from .training import bind_for_training, has_own_loss, with_one_gradient


def build(
    device: str,
    *,
    symbol: str,
    params: str | None,
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    output: str | None = None,
    batch: int | None = None,
    roles: Mapping[str, Sequence] | None = None,
    train: bool = False,
    dtype: str | None = None,
) -> UserModel:
    """`load` describes the arguments. The dtype float16 means mixed precision."""
    given: dict[str, Any] = {"shapes": shapes, "files": files, "output": output, "batch": batch, "roles": roles}
    stored = load(device, symbol=symbol, params=params, **given)
    with blaming(symbol):
        model = in_dtype(stored, dtype, device, train) if dtype else stored
        bound = _bind(model, device, train)
    graph, is_seeded = to_graph(stored.network), bool(model.weights) and not params
    flops, is_random = flops_of(stored), has_chance(graph, train)
    notes = [
        describe_inputs(model.variables),
        output and f"cut at {output}",
        is_seeded and "no .params file goes with it, so it ran on seeded weights",
        train
        and ("with its own loss" if has_own_loss(graph) else "it has no loss, so the outputs' gradients are seeded"),
        softmax_note(graph, model.values, device),
        subnormal_note(((name, model.values[name]) for name in model.weights), device),
    ]
    return UserModel(
        bound.forward,
        bound.forward_backward if train else None,
        None if is_random else lambda: _reference(stored, train),
        model.values,
        items=batch_of(model.variables),
        forward_flops=flops[0],
        forward_backward_flops=flops[1] if train else 0,
        unpack=partial(with_one_gradient, gradients=list(bound.gradients)) if train else None,
        gradients_need_float64=train,
        deterministic=not is_random,
        dtype=dtype or precision_of(model.values),
        note="; ".join(note for note in notes if isinstance(note, str) and note),
        variables=model.variables,
        has_seeded_weights=is_seeded,
        cautions=find_cautions(stored, graph),
    )


def _bind(model: Loaded, device: str, train: bool) -> Bound:
    if train:
        return bind_for_training(model, device)
    return bind(model.network, device, model.values, [], model.outputs)


def flops_of(model: Loaded) -> tuple[float, float]:
    """Forward, and forward with backward."""
    shapes = {name: value.shape for name, value in model.values.items()}
    return count_flops(model.network, shapes, [name for name in shapes if name not in model.weights])


def has_chance(graph: Graph, train: bool) -> bool:
    for node in graph["nodes"]:
        op, attributes = kind(node), node["attrs"]
        drops = op in ("dropout", "rnn") and float(attributes.get("p", 0.5 if op == "dropout" else 0)) > 0
        in_training = drops or op == "spatialdropout" or attributes.get("act_type") == "rrelu"
        if re.search("random|sample_|shuffle", node["op"]) or (
            in_training and (train or attributes.get("mode") == "always")
        ):
            return True
    return False


def _reference(model: Loaded, train: bool) -> Values:
    """The same graph on the CPU, with every float widened."""
    reference = {}
    try:
        bound = _bind(in_dtype(model, "float64", "cpu", train), "cpu", train)
        for step in ("forward", "forward_backward")[: 1 + train]:
            values = {name: array.asnumpy() for name, array in getattr(bound, step)().items()}
            for name, value in with_one_gradient(values, list(bound.gradients)).items():
                reference[f"{step}: {name}"] = value
    except mx.MXNetError as error:
        raise Unsupported(f"the model does not run in float64, so it has no reference: {reason(error)}") from error
    return reference
