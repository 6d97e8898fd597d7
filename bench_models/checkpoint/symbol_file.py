"""Reading a -symbol.json file. It is checked first, because MXNet crashes on a malformed graph."""

from __future__ import annotations

import ctypes
import difflib
import importlib
import json
import re
from pathlib import Path
from typing import Any, Iterable

import mxnet as mx

from .. import custom_ops
from ..workload import BadInput
from .files import read_bytes

# These take a function's address, or code to compile, from the file.
FORBIDDEN = re.compile(r"_(backward_)?(Native|NDArray|CustomFunction)|_FusedOp.*")


def read_symbol(path: Path) -> Any:
    try:
        graph = json.loads(read_bytes(path))
        _check(graph, _known_operators(), path)
        return mx.sym.load_json(json.dumps(graph, ensure_ascii=False))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise BadInput(f"{path} is truncated, or is not JSON: {error}.") from error
    except mx.MXNetError as error:
        raise BadInput(f"{path}: MXNet cannot load it: {reason(error)}") from error
    except (KeyError, TypeError, IndexError, AttributeError) as error:
        raise BadInput(f"{path} is not an MXNet symbol: its nodes or heads are malformed ({error!r}).") from error


def _check(graph: Any, known: set[str], path: Path) -> None:
    nodes = graph["nodes"]
    for number, node in enumerate(nodes):
        op, where = node["op"], f"{path}: the layer {node['name']!r}"
        if FORBIDDEN.fullmatch(op):
            raise BadInput(f"{where} is a {op}, which would run code from the file.")
        if op != "null" and op not in known:
            raise BadInput(f"{where} has the operator {op!r}, which this MXNet lacks.{near(op, known)}")
        if op == "Custom":
            _check_custom({**node.get("param", {}), **node.get("attr", {}), **node.get("attrs", {})}, where)
        if not all(0 <= edge[0] < number and edge[1] >= 0 for edge in node["inputs"]):
            raise BadInput(f"{where} takes an input that no earlier layer makes.")
        for subgraph in node.get("subgraphs", ()):
            _check(subgraph, known, path)
    if not graph["heads"] or not all(
        0 <= i < len(nodes) for i in [*graph["arg_nodes"], *(e[0] for e in graph["heads"])]
    ):
        raise BadInput(f"{path}: its heads or arg_nodes name layers that it does not have.")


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


def _known_operators() -> set[str]:
    count, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
    mx.base.check_call(mx.base._LIB.MXListAllOpNames(ctypes.byref(count), ctypes.byref(names)))
    return {names[i].decode() for i in range(count.value)}


def cut_at(symbol: Any, layer: str, path: Path) -> Any:
    internals = symbol.get_internals()
    names = internals.list_outputs()
    for name in (layer, f"{layer}_output", f"{layer}_fwd_output"):
        if name in names:
            return internals[names.index(name)]
    variables = set(symbol.list_inputs())
    layers = [name for name in names if name not in variables]
    raise BadInput(f"{path} has no layer {layer!r}.{near(layer, layers) or f' Its last are {layers[-3:]}.'}")


def near(name: str, known: Iterable[str]) -> str:
    known = list(known)
    containing = sorted((other for other in known if name.lower() in other.lower()), key=len)
    close = list(dict.fromkeys([*containing[:3], *difflib.get_close_matches(name, known)]))[:3]
    return f" Did you mean {' or '.join(close)}?" if close else ""


def reason(error: Exception) -> str:
    """MXNet's message without its stack trace."""
    lines = [
        line for line in str(error).splitlines() if line.strip() and not line.startswith((" ", "Traceback", "Stack"))
    ]
    return re.sub(r"MXNetError: |\[\d\d:\d\d:\d\d\] \S+:\d+: ", "", " ".join(lines))[:400]
