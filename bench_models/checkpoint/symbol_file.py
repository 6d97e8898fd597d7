"""Reading a -symbol.json file. It is checked first, because MXNet crashes on a malformed graph."""

from __future__ import annotations

import importlib
import json
import os
import re
from pathlib import Path
from typing import Any

import mxnet as mx

from .. import custom_ops
from ..on_mxnet import operator_names
from ..user_model.files import read_bytes
from ..user_model.names import near
from ..workload import BadInput
from .graph import Graph, ancestors, to_symbol

# These take a function's address, or code to compile, from the file.
FORBIDDEN = re.compile(r"_(backward_)?(Native|NDArray|CustomFunction)|_FusedOp.*")


def read_symbol(path: Path, layer: str | None = None) -> tuple[Any, list[str]]:
    """The symbol up to `layer`, and the names of all the file's variables. What the cut leaves out is never loaded."""
    try:
        graph = json.loads(read_bytes(path))
        _check_edges(graph, path)
        needed = _up_to(graph, _find_layer(graph, layer, path) if layer else None)
        _check_operators(needed, set(operator_names()), path)
        symbol = to_symbol(_in_this_spelling(_as_tuned_here(needed)))
        variables = [node["name"] for node in graph["nodes"] if node["op"] == "null"]
        return _output_of(symbol, layer, graph, path) if layer else symbol, variables
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"{path} is truncated, or is not JSON: {error}.") from error
    except mx.MXNetError as error:
        raise BadInput(f"{path}: MXNet cannot load it: {reason(error)}") from error
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise BadInput(f"{path} is not an MXNet symbol: its nodes or heads are malformed ({error!r}).") from error


def _check_edges(graph: Graph, path: Path) -> None:
    nodes = graph["nodes"]
    for number, node in enumerate(nodes):
        if not all(0 <= edge[0] < number and edge[1] >= 0 for edge in node["inputs"]):
            raise BadInput(f"{path}: the layer {node['name']!r} takes an input that no earlier layer makes.")
        for subgraph in node.get("subgraphs", ()):
            _check_edges(subgraph, path)
    if not graph["heads"] or not all(
        0 <= i < len(nodes) for i in [*graph["arg_nodes"], *(e[0] for e in graph["heads"])]
    ):
        raise BadInput(f"{path}: its heads or arg_nodes name layers that it does not have.")


def _find_layer(graph: Graph, layer: str, path: Path) -> int:
    """By its name, or by that of one of its outputs."""
    names = [node["name"] for node in graph["nodes"]]
    stems = sorted((name for name in names if layer.startswith(f"{name}_")), key=len, reverse=True)
    for name in (layer, f"{layer}_fwd", *stems):
        if name in names:
            return names.index(name)
    raise _no_such_layer(graph, layer, path)


def _up_to(graph: Graph, last: int | None) -> Graph:
    """Nodes that nothing needs become variables, so that the others keep their numbers."""
    heads = graph["heads"] if last is None else [[last, 0, 0]]
    kept = ancestors(graph["nodes"], (head[0] for head in heads))
    unused = {"op": "null", "name": "unused", "inputs": []}
    nodes = [node if number in kept else unused for number, node in enumerate(graph["nodes"])]
    return {**{key: value for key, value in graph.items() if key != "node_row_ptr"}, "nodes": nodes, "heads": heads}


def _as_tuned_here(graph: Graph) -> Graph:
    """A layer's own cudnn_tune would outrank the variable that turns autotuning off."""
    for node in graph["nodes"] if os.environ.get("MXNET_CUDNN_AUTOTUNE_DEFAULT") == "0" else ():
        for key in ("attrs", "attr", "param"):
            node.get(key, {}).pop("cudnn_tune", None)
    return graph


def _in_this_spelling(graph: Graph) -> Graph:
    """MXNet 1 leaves a size open with 0, as in an RNN's first state. To MXNet 2 that is an empty array."""
    if getattr(mx.util, "is_np_shape", bool)() and "is_np_shape" not in graph.get("attrs", {}):
        for node in (node for node in graph["nodes"] if node["op"] in ("_zeros", "_ones", "_full")):
            attributes = node.get("attrs") or node.get("attr") or node["param"]
            attributes["shape"] = re.sub(r"\b0L?\b", "-1", attributes["shape"])
    return graph


def _output_of(symbol: Any, layer: str, graph: Graph, path: Path) -> Any:
    internals = symbol.get_internals()
    names = internals.list_outputs()
    for name in (layer, f"{layer}_output", f"{layer}_fwd_output"):
        if name in names:
            return internals[names.index(name)]
    if symbol.name == layer:  # its outputs are numbered, or have names of their own
        return mx.sym.Group([internals[name] for name in names[names.index(symbol.list_outputs()[0]) :]])
    raise _no_such_layer(graph, layer, path)


def _no_such_layer(graph: Graph, layer: str, path: Path) -> BadInput:
    layers = [f"{node['name']}_output" for node in graph["nodes"] if node["op"] != "null"]
    return BadInput(f"{path} has no layer {layer!r}.{near(layer, layers) or f' Its last are {layers[-3:]}.'}")


def _check_operators(graph: Graph, known: set[str], path: Path) -> None:
    nodes = graph["nodes"]
    for node in nodes:
        op, where = node["op"], f"{path}: the layer {node['name']!r}"
        try:
            if FORBIDDEN.fullmatch(op):
                raise BadInput(f"{where} is a {op}, which would run code from the file.")
            if op != "null" and op not in known:
                raise BadInput(f"{where} has the operator {op!r}, which this MXNet lacks.{near(op, known)}")
            if op == "Custom":
                _check_custom({**node.get("param", {}), **node.get("attr", {}), **node.get("attrs", {})}, where)
        except BadInput as error:
            before = [nodes[edge[0]]["name"] for edge in node["inputs"] if nodes[edge[0]]["op"] != "null"]
            remedy = f" --output {before[0]} measures the model up to there." if before else ""
            raise BadInput(f"{error}{remedy}") from error
        for subgraph in node.get("subgraphs", ()):
            _check_operators(subgraph, known, path)


def _check_custom(attributes: dict[str, str], where: str) -> None:
    name = attributes["op_type"]
    if name not in custom_ops.__all__:
        known = ", ".join(custom_ops.__all__)
        raise BadInput(f"{where} is the Python operator {name!r}. The only ones known are {known}.")
    arguments = {key: value for key, value in attributes.items() if key != "op_type" and not key.startswith("__")}
    try:
        importlib.import_module(f"{custom_ops.__name__}.{name}").Properties(**arguments)
    except (TypeError, ValueError) as error:
        raise BadInput(f"{where} gives {name} bad arguments: {error}.") from error


def reason(error: Exception) -> str:
    """MXNet's message without its stack trace."""
    lines = [
        line for line in str(error).splitlines() if line.strip() and not line.startswith((" ", "Traceback", "Stack"))
    ]
    return re.sub(r"MXNetError: |\[\d\d:\d\d:\d\d\] \S+:\d+: ", "", " ".join(lines))[:400]
