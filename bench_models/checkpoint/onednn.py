"""Keeps a graph from oneDNN's wrong SoftmaxOutput.

MXNet hands oneDNN a SoftmaxOutput of four axes, and oneDNN normalises along the last axis alone, where MXNet's own
kernels take the whole sample (src/operator/nn/mkldnn/mkldnn_softmax_output.cc). It hands over none of five axes.
"""

from __future__ import annotations

import math
import os
from typing import Any, Collection, Sequence

import numpy as np

from ..on_mxnet import Bound, built_with
from ..user_model.names import listed
from ..workload import Values
from .graph import Graph, Node, infer_partly, is_on, kind, to_graph, to_symbol


def wrong_softmaxes(graph: Graph, values: Values, device: str) -> list[Node]:
    """Return the layers that oneDNN would get wrong."""
    layers = [node for node in graph["nodes"] if _spans_the_sample(node)]
    is_off = os.environ.get("MXNET_MKLDNN_ENABLED") in ("0", "false")
    if not layers or device != "cpu" or is_off or not built_with("MKLDNN"):
        return []
    known = {name: value.shape for name, value in values.items()}
    shapes = infer_partly(to_symbol(graph, [node["inputs"][0] for node in layers]), known)[1]
    return [node for node, shape in zip(layers, shapes) if len(shape) == 4 and math.prod(shape[1:-1]) > 1]


def _spans_the_sample(node: Node) -> bool:
    """By default, SoftmaxOutput takes all axes but the first for one."""
    return kind(node) == "softmaxoutput" and not (is_on(node, "multi_output") or is_on(node, "preserve_shape"))


def softmax_note(graph: Graph, values: Values, device: str) -> str:
    """Say what `bind` changes, if anything."""
    names = listed([node["name"] for node in wrong_softmaxes(graph, values, device)])
    return names and f"{names} ran on MXNet's own kernel, since oneDNN's SoftmaxOutput of four axes is wrong"


def bind(
    network: Any,
    device: str,
    values: Values,
    gradients: Collection[str],
    outputs: Sequence[str],
    heads: Sequence[np.ndarray] | None = None,
) -> Bound:
    """Bind a network, with a fifth axis for each softmax that needs one. Its other layers stay on oneDNN."""
    graph = to_graph(network)
    wrong = wrong_softmaxes(graph, values, device)
    for node in wrong:
        _add_an_axis(graph["nodes"], node)
    return Bound(to_symbol(graph) if wrong else network, device, values, gradients, outputs, heads=heads)


def _add_an_axis(nodes: list[Node], softmax: Node) -> None:
    def append(node: Node) -> list[int]:
        nodes.append(node)
        return [len(nodes) - 1, 0, 0]

    name, axis = softmax["name"], {"axis": "1"}
    widened = [
        append({"op": "expand_dims", "name": f"{name}_{what}_expanded", "attrs": axis, "inputs": [edge]})
        for what, edge in zip(("data", "label"), softmax["inputs"])
    ]
    softmax.update(op="squeeze", name=f"{name}_squeezed", attrs=axis, inputs=[append({**softmax, "inputs": widened})])
