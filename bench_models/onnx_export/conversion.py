"""Translates a loaded model into ONNX, layer by layer."""

from __future__ import annotations

import functools
from dataclasses import replace
from typing import Any, Sequence

import numpy as np
import onnx

from ..checkpoint.graph import Entry, Node, ancestors, infer_partly, to_graph, to_symbol
from ..checkpoint.loading import Loaded
from ..user_model.names import listed
from ..user_model.variables import Variable
from ..workload import BadInput
from .attributes import read_attributes
from .layer import OPSET, Layer, Refused, Tensor, element_type
from .translations import LOSSES, TRANSLATIONS

IR_VERSION = 7  # that of the opset
MOST_WEIGHT_BYTES = 2**31 - 2**24  # a protocol buffer holds under 2 GiB, of which the graph needs a little
REMEDY = "--output LAYER compares the part before."


class Conversion:
    """`models` holds the model at one batch, or at two where the batch is to be left open."""

    def __init__(self, models: Sequence[Loaded]) -> None:
        self._models, self._model = models, models[0]
        self.graph = to_graph(self._model.network)
        # In inference a loss ignores its label, and so whatever computes that.
        self._nodes = [{**n, "inputs": n["inputs"][:1]} if _operator(n) in LOSSES else n for n in self.graph["nodes"]]
        needed = {n: self._nodes[n] for n in sorted(ancestors(self._nodes, (head[0] for head in self.graph["heads"])))}
        # Names may repeat, and MXNet's exporter makes further ones by adding digits.
        self.layers = {number: f"{node['name']}_n{number}_" for number, node in needed.items() if node["op"] != "null"}
        variables = dict.fromkeys(node["name"] for node in needed.values() if node["op"] == "null")
        self._weights = {name: self._model.values[name] for name in self._model.weights if name in variables}
        by_name = {variable.name: variable for variable in self._model.variables}
        self.inputs = [self._with_batch_axis(by_name[name]) for name in variables if name not in self._weights]
        self.tensors = self._infer_tensors()

    def convert(self) -> Any:
        """Return the ONNX model, or raise BadInput with what cannot be exported."""
        self._check_operators()
        self._check_size()
        opsets = [onnx.helper.make_opsetid("", OPSET)]
        model = onnx.helper.make_model(onnx.GraphProto(name="mxnet"), ir_version=IR_VERSION, opset_imports=opsets)
        graph = model.graph
        for number in self.layers:
            layer = self._translate(number)
            graph.node.extend(layer.nodes)
            graph.initializer.extend(layer.constants)
        for name, head in zip(self._model.outputs, self.graph["heads"]):
            tensor = self._tensor(head)
            if tensor.name != name:
                graph.node.append(onnx.helper.make_node("Identity", [tensor.name], [name]))
            shape = tensor.shapes[0] if len(tensor.shapes) == 1 else [None] * tensor.rank
            graph.output.append(onnx.helper.make_tensor_value_info(name, element_type(tensor.dtype), shape))
        for node in graph.node:
            # By this ONNX Runtime's errors lead back to the layer. It also names new arrays after their node.
            node.name = f"{node.output[0]}/{node.op_type}"
        graph.input.extend(map(self._declare, self.inputs))
        used = {name for node in graph.node for name in node.input} | set(self._model.outputs)
        graph.initializer.extend(
            onnx.numpy_helper.from_array(w, name) for name, w in self._weights.items() if name in used
        )
        return model

    def _check_operators(self) -> None:
        lacking: dict[str, str] = {}
        for node in (self._nodes[number] for number in self.layers):
            if _operator(node) not in TRANSLATIONS:
                lacking.setdefault(_operator(node), _described(node))
        if lacking:
            raise BadInput(f"mxbench cannot export {listed(list(lacking.values()))} to ONNX. {REMEDY}")

    def _check_size(self) -> None:
        size = sum(weight.nbytes for weight in self._weights.values())
        if size > MOST_WEIGHT_BYTES:
            raise BadInput(f"The weights take {size / 2**30:.2f} GiB, and an ONNX file holds less than 2 GiB. {REMEDY}")

    def _translate(self, number: int) -> Layer:
        """Write a layer's nodes, and give its outputs the names that they have there."""
        node, output = self._nodes[number], self.tensors[number, 0]
        inputs = [self._tensor(edge) for edge in node["inputs"]]
        attributes = read_attributes(node, inputs[0].rank if inputs else 0)
        layer = Layer(node["op"], attributes, inputs, output, self._batch)
        try:
            if not output.rank:
                raise Refused("its shape is not known before it runs")
            written = TRANSLATIONS[_operator(node)](layer)
            names = [written] if isinstance(written, str) else list(written)
            if max(self._outputs_used[number]) >= len(names):
                raise Refused("one of its further outputs is used")
        except Refused as error:
            why = str(error).rstrip(".")
            raise BadInput(f"mxbench cannot export {_described(node)} to ONNX: {why}. {REMEDY}") from error
        for index in self._outputs_used[number]:
            name, tensor = names[index], self.tensors[number, index]
            if set(tensor.shapes) == {(1,)}:  # where ONNX gives a scalar, MXNet keeps one axis
                name = layer.add("Reshape", name, [1])
            elif not name.startswith(layer.name):
                name = layer.add("Identity", name)
            self.tensors[number, index] = replace(tensor, name=name)
        return layer

    def _tensor(self, entry: Entry) -> Tensor:
        return self.tensors[entry[0], entry[1]]

    def _infer_tensors(self) -> dict[tuple[int, int], Tensor]:
        """Return MXNet's dtype and shapes of each layer's first output, and of every other array that is used."""
        edges = [*self.graph["heads"], *(edge for number in self.layers for edge in self._nodes[number]["inputs"])]
        entries = sorted({(number, 0) for number in self.layers} | {(edge[0], edge[1]) for edge in edges})
        symbol = to_symbol(self.graph, entries)
        known = [{name: value.shape for name, value in model.values.items()} for model in self._models]
        shapes = zip(*(infer_partly(symbol, each)[1] for each in known))
        dtypes = symbol.infer_type_partial(**{n: self._model.values[n].dtype.type for n in symbol.list_arguments()})[1]
        return {
            entry: Tensor(self.layers.get(entry[0], self._nodes[entry[0]]["name"]), np.dtype(dtype or "float32"), shape)
            for entry, dtype, shape in zip(entries, dtypes, shapes)
        }

    @functools.cached_property
    def _outputs_used(self) -> dict[int, list[int]]:
        used: dict[int, list[int]] = {}
        for number, index in self.tensors:
            used.setdefault(number, []).append(index)
        return used

    @functools.cached_property
    def _batch(self) -> tuple[Tensor, int] | None:
        """Return an input that has the batch, with that axis."""
        for variable in self.inputs:
            if variable.batch_axis is not None:
                shapes = [model.values[variable.name].shape for model in self._models]
                return Tensor(variable.name, np.dtype(variable.dtype), shapes), variable.batch_axis
        return None

    def _with_batch_axis(self, variable: Variable) -> Variable:
        """That of an inferred shape, such as a state's, shows only at another batch."""
        if len(self._models) == 1:
            return variable
        other = self._models[1].values[variable.name].shape
        return replace(
            variable, batch_axis=next((a for a, size in enumerate(other) if size != variable.shape[a]), None)
        )

    def _declare(self, variable: Variable) -> Any:
        open_axis = variable.batch_axis if len(self._models) > 1 else None
        shape = ["batch" if axis == open_axis else size for axis, size in enumerate(variable.shape)]
        return onnx.helper.make_tensor_value_info(variable.name, element_type(variable.dtype), shape)


def _operator(node: Node) -> str:
    return node["attrs"]["op_type"] if node["op"] == "Custom" else node["op"]


def _described(node: Node) -> str:
    return f"{_operator(node)} (the layer {node['name']})"
