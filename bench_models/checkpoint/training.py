"""Binding a loaded model for the forward and backward pass."""

from __future__ import annotations

import re

import mxnet as mx
import numpy as np

from ..on_mxnet import Bound
from ..seeded import draw
from ..workload import BadInput, Values
from .graph import Graph, infer_partly, is_on, kind, to_graph, to_symbol
from .loading import Loaded
from .onednn import bind
from .roles import LOSSES

# These make their own gradient, or pass none on.
NEEDS_NO_HEAD = re.compile(r"\w+output|weightedlogisticregression|makeloss|blockgrad")


def trained(model: Loaded) -> list[str]:
    arguments = set(model.network.list_arguments())
    return [name for name in model.weights if name in arguments and model.values[name].dtype.kind == "f"]


def has_own_loss(graph: Graph) -> bool:
    return any(op == "makeloss" or LOSSES.fullmatch(op) for op in _head_operators(graph))


def _head_operators(graph: Graph) -> list[str]:
    return [kind(graph["nodes"][head[0]]) for head in graph["heads"]]


def bind_for_training(model: Loaded, device: str) -> Bound:
    if not trained(model):
        raise BadInput("The model has no weights, so there is nothing to train. Leave out --train.")
    graph = to_graph(model.network)
    for node in graph["nodes"]:
        if kind(node).endswith(("batchnorm", "batchnormwithrelu")):
            node["attrs"]["momentum"] = "1"  # the same work, but the moving statistics stay as they were stored
    try:
        return bind(to_symbol(graph), device, model.values, trained(model), model.outputs, heads=_heads(model, graph))
    except mx.MXNetError as error:
        if not (found := re.search(r"Operator (\w+) is non-differentiable", str(error))):
            raise
        raise BadInput(f"{found[1]} has no gradient. Cut the model before that operator with --output.") from error


def _heads(model: Loaded, graph: Graph) -> list[np.ndarray] | None:
    """Each output's gradient: 1 for a loss, 0 for what is only shown beside one, and with no loss, seeded."""
    operators, network = _head_operators(graph), model.network
    if all(NEEDS_NO_HEAD.fullmatch(op) for op in operators) and not any(is_on(n, "out_grad") for n in graph["nodes"]):
        return None
    shapes = infer_partly(network, {name: value.shape for name, value in model.values.items()})[1]
    dtypes = network.infer_type(**{name: model.values[name].dtype.type for name in network.list_arguments()})[1]
    heads: list[np.ndarray] = []
    for name, op, shape, dtype in zip(model.outputs, operators, shapes, dtypes):
        if not shape:
            raise BadInput(f"The shape of {name} depends on the values. Cut the model before that with --output.")
        is_loss = op == "makeloss" or bool(LOSSES.fullmatch(op))
        heads.append(np.full(shape, is_loss, dtype) if has_own_loss(graph) else seeded_head(len(heads), shape, dtype))
    return heads


def seeded_head(number: int, shape: tuple[int, ...], dtype: type) -> np.ndarray:
    """Ones would give a softmax no gradient at all."""
    return draw(f"head {number}", shape, np.dtype(dtype).name)


def with_one_gradient(values: Values, gradients: list[str]) -> Values:
    """For checking. Some gradients, such as that of a bias before a BatchNorm, are nothing but rounding, and can be
    judged only as a part of the whole."""
    parts = [values[name].ravel() for name in gradients if name in values]
    others = {name: value for name, value in values.items() if name not in gradients}
    return {**others, "d_weights": np.concatenate(parts)} if parts else others
