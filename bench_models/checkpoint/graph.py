"""A symbol as its JSON, which is how its layers are read and changed."""

from __future__ import annotations

import json
import re
import warnings
from typing import Any, Dict, Iterable, Mapping, Sequence

import mxnet as mx

from ..user_model.given import Shape

Graph = Dict[str, Any]
Node = Dict[str, Any]
Entry = Sequence[int]  # a node's number, and which of its outputs


def to_graph(symbol: Any) -> Graph:
    graph = json.loads(symbol.tojson(**({"remove_amp_cast": False} if _drops_casts(symbol) else {})))
    for node in graph["nodes"]:
        node.setdefault("attrs", {})
    return graph


def _drops_casts(symbol: Any) -> bool:
    """Newer releases leave mixed precision's casts out unless they are told otherwise."""
    return "remove_amp_cast" in symbol.tojson.__code__.co_varnames


def to_symbol(graph: Graph, heads: Iterable[Entry] | None = None) -> Any:
    """With other `heads`, it is the part of the graph that leads to those."""
    load = getattr(mx.sym, "load_json", None) or mx.sym.fromjson  # MXNet 2 renames it
    changes = {} if heads is None else {"heads": [[*head[:2], 0] for head in heads]}
    return load(json.dumps({**graph, **changes}, ensure_ascii=False))


def kind(node: Node) -> str:
    """The operator, spelled alike in all its versions: "batchnorm" for BatchNorm_v1 and for _npx_batch_norm."""
    op = node["attrs"]["op_type"] if node["op"] == "Custom" else node["op"]
    return re.sub(r"^_(contrib|np[xi]?)_|_v1$|_", "", op).lower()


def is_on(node: Node, attribute: str, default: bool = False) -> bool:
    return str(node["attrs"].get(attribute, default)).lower() in ("true", "1")


def ancestors(nodes: Sequence[Node], heads: Iterable[int]) -> set[int]:
    """With the heads themselves. A node's inputs come before it."""
    found = set(heads)
    for number in reversed(range(len(nodes))):
        if number in found:
            found.update(edge[0] for edge in nodes[number]["inputs"])
    return found


def infer_partly(symbol: Any, known: Mapping[str, Shape]) -> tuple[dict[str, Shape], list[Shape]]:
    """The shapes of its variables and of its outputs. One that is not wholly known is empty."""
    arguments, states = symbol.list_arguments(), symbol.list_auxiliary_states()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        inferred = symbol.infer_shape_partial(**{name: known[name] for name in arguments if name in known})
    of_arguments, of_outputs, of_states = (
        [tuple(shape) if shape and min(shape) > 0 else () for shape in shapes] for shapes in inferred
    )
    return dict(zip(arguments + states, of_arguments + of_states)), of_outputs


def output_names(symbol: Any) -> list[str]:
    names = symbol.list_outputs()
    return [f"{name}#{number}" if name in names[:number] else name for number, name in enumerate(names)]
