"""One layer of a model, and the ONNX nodes that are written for it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Iterable, Sequence

import numpy as np
import onnx
from mxnet.onnx.mx2onnx._export_onnx import MXNetGraph

from ..user_model.given import Shape

OPSET = 13  # the newest that MXNet's exporter knows


class Refused(Exception):
    """The layer has no exact translation. The message says what about it has none."""


@dataclass(frozen=True)
class Tensor:
    name: str
    dtype: np.dtype
    shapes: Sequence[Shape]  # at one batch, or at two where the batch is left open

    @property
    def rank(self) -> int:
        return len(self.shapes[0])

    @property
    def shape(self) -> list[int | None]:
        """Return the sizes, with None for those that depend on the batch."""
        if any(len(shape) != self.rank for shape in self.shapes):
            raise Refused("its number of axes depends on the batch")
        return [sizes[0] if len(set(sizes)) == 1 else None for sizes in zip(*self.shapes)]

    def fixed(self, axes: Iterable[int]) -> list[int]:
        """Return the sizes of axes that a translation has to know."""
        sizes = [self.shape[axis] for axis in axes]
        if None in sizes:
            raise Refused("it works along an axis whose size depends on the batch")
        return [size for size in sizes if size is not None]


def element_type(dtype: Any) -> int:
    return onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


class Layer:
    """Everything that is written for a layer has the layer's `name` in its own, which leads ONNX Runtime's errors back
    to it. `output` is its first output, and `batch` an input of the model with the axis that is left open."""

    def __init__(
        self,
        op: str,
        attributes: dict[str, Any],
        inputs: Sequence[Tensor],
        output: Tensor,
        batch: tuple[Tensor, int] | None,
    ) -> None:
        self.name, self.op, self.attributes = output.name, op, attributes
        self.inputs, self.output, self._batch = inputs, output, batch
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def __getitem__(self, attribute: str) -> Any:
        return self.attributes[attribute]

    def add(self, op: str, *inputs: Any, **attributes: Any) -> str:
        """Write a node, and return its output's name. An input is a Tensor, a name, or a constant: a NumPy value, a
        list of whole numbers, or a number, which gets the dtype of the layer's output."""
        return self.add_with_outputs(1, op, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, op: str, *inputs: Any, **attributes: Any) -> list[str]:
        outputs = [f"{self.name}{op}{len(self.nodes)}.{number}" for number in range(count)]
        self.nodes.append(onnx.helper.make_node(op, [self._name_of(each) for each in inputs], outputs, **attributes))
        return outputs

    def _name_of(self, value: Any) -> str:
        if isinstance(value, (Tensor, str)):
            return value.name if isinstance(value, Tensor) else value
        if not isinstance(value, (np.ndarray, np.generic)):
            value = np.array(value).astype("int64" if isinstance(value, (list, tuple)) else self.output.dtype)
        name = f"{self.name}constant{len(self.constants)}"
        self.constants.append(onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def cast(self, value: Tensor | str, dtype: Any = None) -> str:
        """Convert to a dtype, which by default is the output's."""
        dtype = np.dtype(dtype or self.output.dtype)
        if isinstance(value, Tensor) and value.dtype == dtype:
            return value.name
        return self.add("Cast", value, to=element_type(dtype))

    def transposed(self, value: Tensor | str, order: Iterable[int]) -> str:
        axes = [int(axis) for axis in order]
        return self._name_of(value) if axes == sorted(axes) else self.add("Transpose", value, perm=axes)

    def output_sizes(self) -> list[int] | str:
        """Return the shape that MXNet gives the output. An open size has to be in proportion to the batch."""
        if None not in self.output.shape:
            return list(self.output.shapes[0])
        if not self._batch:
            raise Refused("its shape depends on a batch that no input has")
        source, axis = self._batch
        first, second = (shape[axis] for shape in source.shapes)
        batch, parts = self.add("Gather", self.add("Shape", source), [axis]), []
        for at_first, at_second in zip(*self.output.shapes):
            if at_first != at_second and at_first * second != at_second * first:
                raise Refused("its shape is not in proportion to the batch")
            is_open = at_first != at_second
            parts.append(self.add("Div", self.add("Mul", batch, [at_first]), [first]) if is_open else [at_first])
        return self.add("Concat", *parts, axis=0)

    def shaped_as_output(self, value: Tensor | str) -> str:
        shape = self.output.shape
        sizes = [size or -1 for size in shape] if shape.count(None) < 2 else self.output_sizes()
        return self.add("Reshape", value, sizes)

    def by_exporter(self, **changes: Any) -> list[str]:
        """Have MXNet's exporter write the layer, and return the names of its outputs. The exporter compares the
        attributes' text and guesses the defaults, so it is given all of them in the spelling that it expects."""
        attributes = {
            name: str(value) for name, value in {**self.attributes, **changes}.items() if value not in (None, ())
        }
        edges = [[number, 0, 0] for number in range(len(self.inputs))]
        try:
            written, _ = MXNetGraph.convert_layer(
                {"op": self.op, "name": self.name, "attrs": attributes, "inputs": edges},
                outputs_lookup=[[tensor] for tensor in self.inputs],
                initializer=self.constants,
                idx=self.name,
                opset_version=OPSET,
            )
        except Exception as error:  # it refuses with several types, and with assertions
            raise Refused(" ".join(str(error).split())) from error
        self.nodes += [node for node in written if isinstance(node, onnx.NodeProto)]
        names = {name for node in self.nodes for name in node.output}
        return [name for name in (self.name, *(f"{self.name}{n}" for n in range(len(names)))) if name in names]
