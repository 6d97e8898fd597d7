"""An array inside a symbol, kept as plain little-endian bytes. A pickle would run code when loaded."""

from __future__ import annotations

import base64
from typing import Any

import mxnet as mx
import numpy as np

from .arguments import integers

DTYPES = ("float16", "float32", "float64", "uint8", "int8", "int32", "int64")


def constant(array: Any, name: str | None = None) -> Any:
    array = np.atleast_1d(array.asnumpy() if isinstance(array, mx.nd.NDArray) else array)
    if array.dtype.name not in DTYPES or not array.size:
        raise ValueError(f"a constant needs at least one value, of one of the types {', '.join(DTYPES)}")
    encoded = base64.b64encode(array.astype(array.dtype.newbyteorder("<")).tobytes()).decode()
    node = mx.sym.Custom(op_type="constant", bytes=encoded, shape=array.shape, dtype=array.dtype.name)
    return mx.sym.BlockGrad(node, name=name)  # an operator with no inputs can have no backward pass


class Operator(mx.operator.CustomOp):
    def __init__(self, array: np.ndarray) -> None:
        super().__init__()
        self.array = array
        self.on_device: Any = None

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        if self.on_device is None:
            self.on_device = mx.nd.array(self.array, out_data[0].context, self.array.dtype)
        self.assign(out_data[0], req[0], self.on_device)


@mx.operator.register("constant")
class Properties(mx.operator.CustomOpProp):
    def __init__(self, bytes: str, shape: str, dtype: str) -> None:
        super().__init__(need_top_grad=False)
        if dtype not in DTYPES:
            raise ValueError(f"a constant's type must be one of {', '.join(DTYPES)}, not {dtype!r}")
        stored = np.frombuffer(base64.b64decode(bytes), np.dtype(dtype).newbyteorder("<"))
        self.array = stored.astype(dtype).reshape(integers(shape))

    def list_arguments(self) -> list[str]:
        return []

    def infer_shape(self, in_shape: Any) -> Any:
        return [], [list(self.array.shape)], []

    def infer_type(self, in_type: Any) -> Any:
        return [], [self.array.dtype.type], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Operator:
        return Operator(self.array)
