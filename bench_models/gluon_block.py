"""The Gluon block that a user's function returns. This does run the user's code.

`trace` calls the function once, and saves the block's weights and graph. Every process that `build`s it then has the
same weights, and none has run it before its cold start.
"""

from __future__ import annotations

import contextlib
import importlib
import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any, Iterator, Mapping, Sequence

import mxnet as mx
import numpy as np

from .checkpoint import flops_of, has_chance
from .checkpoint.cautions import find_cautions
from .checkpoint.graph import to_graph
from .checkpoint.loading import Loaded, load
from .checkpoint.onednn import wrong_softmaxes
from .checkpoint.params_file import read_params
from .checkpoint.precision import amp, precision_of
from .checkpoint.shapes import check_memory
from .checkpoint.symbol_file import reason
from .checkpoint.training import seeded_head
from .gluon_inputs import check_without_a_graph, in_order_of_arguments
from .graphs import seeded_weight
from .on_mxnet import context, need_matrix_products
from .user_model.files import read_array
from .user_model.given import size_inputs
from .user_model.names import near
from .user_model.subnormals import subnormal_note
from .user_model.variables import UserModel, Variable, batch_of, describe_inputs, fill
from .workload import Arrays, BadInput, Values

IS_MXNET_2 = mx.__version__.startswith("2")


def trace(
    device: str,
    *,
    function: str,
    search_in: str,
    folder: str,
    params: str | None,
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    roles: Mapping[str, Sequence],
) -> dict[str, Any]:
    """Returns what `build` needs besides."""
    block, where = _call(function, search_in), context(device)
    if params:
        read_params(Path(params))  # MXNet's own reader would trust a damaged file
    is_seeded = not params and any(not _has_values(each) for each in block.collect_params().values())
    order = in_order_of_arguments(block, shapes, files)
    with _running(function):
        _place(block, where, params)
        dtypes = [np.dtype(each.dtype).name for each in block.collect_params().values()]
        sizes = {name: shapes.get(name) or read_array(Path(files[name])).shape for name in order}
        inputs = [
            _array(np.ones([size or 1 for size in shape], (*dtypes, "float32")[0]), where) for shape in sizes.values()
        ]
        block.hybridize()
        _flat(block(*inputs))
        mx.nd.waitall()
        _save_weights(block, weights := str(Path(folder, "weights.params")))

    names = [name or "data" for name in sizes]
    graph, exported = _export(block, Path(folder, "block"), names)
    if not exported:
        check_without_a_graph(block, names, shapes, files, roles)
    Path(folder, "block-symbol.json").write_text(json.dumps(graph))
    return {
        "symbol": str(Path(folder, "block-symbol.json")),
        "params": exported,
        "weights": weights,
        "order": names,
        "is_seeded": is_seeded,
    }


def _export(block: Any, prefix: Path, names: Sequence[str]) -> tuple[dict[str, Any], str | None]:
    """Its graph with the inputs under the user's names, and its .params file. Only a HybridBlock has them; any other
    gets a graph of its inputs alone."""
    if not isinstance(block, mx.gluon.HybridBlock):
        return to_graph(mx.sym.Group([mx.sym.var(name) for name in names])), None
    block.export(str(prefix))
    graph = json.loads(Path(f"{prefix}-symbol.json").read_bytes())
    renamed = {traced.name: name for traced, name in zip(block._cached_graph[0], names)}
    for node in graph["nodes"]:
        if node["op"] == "null":
            node["name"] = renamed.get(node["name"], node["name"])
    return graph, f"{prefix}-0000.params"


def build(
    device: str,
    *,
    function: str,
    search_in: str,
    weights: str,
    order: Sequence[str],
    is_seeded: bool,
    hybridized: bool,
    train: bool = False,
    dtype: str | None = None,
    batch: int | None = None,
    **for_the_graph: Any,
) -> UserModel:
    model, where = load(device, **for_the_graph), context(device)
    growth, precision = batch / batch_of(model.variables) if batch else 1, dtype or precision_of(model.values)
    shapes = {name: value.shape for name, value in model.values.items()}
    check_memory(model.network, shapes, np.dtype(precision).itemsize, device, function, growth)
    variables, values = _inputs(model, order, for_the_graph["shapes"], for_the_graph["files"], batch)
    if dtype == "float16":
        need_matrix_products(device, dtype)
        amp().init(dtype)
    block = _call(function, search_in)
    with _running(function):
        parameters = block.collect_params()
        for parameter in parameters.values() if not train else ():
            parameter.grad_req = "null"  # or their gradients would count as GPU memory
        _place(block, where, weights)
        if dtype in ("float32", "float64"):
            block.cast(dtype)
            values = {name: value.astype(dtype) if value.dtype.kind == "f" else value for name, value in values.items()}
        if not (hybridized and getattr(block, "_active", False)):  # the function's own flags stay
            block.hybridize(hybridized)
    inputs = [_array(value, where) for value in values.values()]
    trained = {name: each for name, each in parameters.items() if each.grad_req != "null"}
    if train and not trained:
        raise BadInput(f"{function} has no weights, so there is nothing to train. Leave out --train.")
    heads: list[Any] = []

    def forward() -> Arrays:
        return _named(_flat(block(*inputs)))

    def forward_backward() -> Arrays:
        with mx.autograd.record():
            outputs = _flat(block(*inputs))
        if not heads:  # the first step shows their shapes
            heads.extend(_array(seeded_head(i, out.shape, out.dtype), where) for i, out in enumerate(outputs))
        mx.autograd.backward(outputs, heads)
        return {**_named(outputs), **{f"d_{name}": each.grad() for name, each in trained.items()}}

    graph = to_graph(model.network)
    flops = [growth * count for count in flops_of(model)]
    # Only a HybridBlock's weights are in its graph. In float64, those that were subnormal in float32 are normal.
    stored = {name: model.values[name] for name in model.weights} or read_params(Path(weights))
    notes = [
        describe_inputs(variables),
        "the block came with no weights, so it ran on seeded ones" * is_seeded,
        subnormal_note(((name, w) for name, w in stored.items() if dtype in (None, w.dtype.name)), device),
    ]
    return UserModel(
        forward,
        forward_backward if train else None,
        inputs=values,
        items=batch_of(variables),
        forward_flops=flops[0],
        forward_backward_flops=flops[1] if train else 0,
        deterministic=bool(for_the_graph["params"]) and not has_chance(graph, train),
        dtype=precision,
        note="; ".join(filter(None, notes)),
        variables=[replace(v, dtype=values[v.name].dtype.name) for v in variables],
        has_seeded_weights=is_seeded,
        cautions=find_cautions(model, graph),
        is_wrong_in_onednn=bool(wrong_softmaxes(graph, model.values, device)),
    )


def _inputs(
    model: Loaded,
    order: Sequence[str],
    shapes: Mapping[str, Sequence[int]],
    files: Mapping[str, str],
    batch: int | None,
) -> tuple[list[Variable], Values]:
    """The graph tells the roles. It is not asked about another batch, since MXNet 2 traces the batch into it."""
    known = {variable.name: variable for variable in model.variables}
    if unused := [name for name in order if name not in known]:
        raise BadInput(f"The block does not use its input {unused[0]}. Leave that out of its arguments.")
    stated = {name or "data": tuple(shape) for name, shape in shapes.items()}
    files = {name or "data": file for name, file in files.items()}
    sized = size_inputs(model.variables[0].name, stated, files, lambda name, _: known[name].batch_axis, batch)
    variables, values = fill([replace(known[name], shape=each.shape) for name, each in sized.items()], sized)
    return variables, {name: values[name] for name in order}


def _call(function: str, search_in: str) -> Any:
    module_name, _, name = function.partition(":")
    sys.path.append(search_in)
    mx.random.seed(0)
    np.random.seed(0)
    with _running(function):
        module = importlib.import_module(module_name)
        if not callable(getattr(module, name, None)):
            raise BadInput(f"{module_name} has no function {name!r}.{near(name, dir(module))}")
        block = getattr(module, name)()
    if not isinstance(block, mx.gluon.Block):
        raise BadInput(f"{function} must return a Gluon block, and not {type(block).__name__}.")
    return block


@contextlib.contextmanager
def _running(function: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise BadInput(
            f"{function}: {error}. Modules are looked for in {sys.executable} and in the current folder. "
            "--python names an interpreter that has your packages."
        ) from error
    except (BadInput, MemoryError):
        raise
    except Exception as error:
        if "out of memory" in str(error):
            raise
        raise BadInput(f"{function} does not run: {type(error).__name__}: {reason(error)}") from error


def _has_values(parameter: Any) -> bool:
    try:
        return bool(parameter.list_data())
    except (RuntimeError, mx.MXNetError):  # never initialised, or waiting for its shape
        return False


class _Seeded(mx.init.Initializer):
    """Xavier's would do, but for the vectors in which MXNet 2 keeps an RNN's weights."""

    drawn = 0  # the names hold Gluon's count of all blocks ever made

    def _init_weight(self, name: str, array: Any) -> None:
        self.drawn += 1
        array[:] = _array(seeded_weight(f"weight {self.drawn}", array.shape, np.dtype(array.dtype).name), mx.cpu())


def _place(block: Any, where: Any, weights: str | None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of the parameters that have their values already
        block.initialize(_Seeded(), where)
    for parameter in block.collect_params().values():
        (getattr(parameter, "reset_device", None) or parameter.reset_ctx)(where)
    if weights:
        block.load_parameters(weights, where)


def _save_weights(block: Any, file: str) -> None:
    """MXNet 1's load_parameters cannot read what a SymbolBlock's save_parameters writes."""
    if isinstance(block, mx.gluon.SymbolBlock) and not IS_MXNET_2:
        block.collect_params().save(file)
    else:
        block.save_parameters(file)


def _array(value: np.ndarray, where: Any) -> Any:
    array = mx.nd.array(value, where, value.dtype)
    return array.as_np_ndarray() if IS_MXNET_2 or getattr(mx.util, "is_np_array", bool)() else array


def _flat(result: Any) -> list[Any]:
    if isinstance(result, (list, tuple)):
        return [array for part in result if part is not None for array in _flat(part)]
    if not isinstance(result, mx.nd.NDArray):
        raise BadInput(f"The block must return arrays, or lists of them, and not {type(result).__name__}.")
    return [result]


def _named(outputs: Sequence[Any]) -> dict[str, Any]:
    return {f"output{number}": array for number, array in enumerate(outputs)}
