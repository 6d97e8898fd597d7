"""Dropout of whole channels, drawn anew for each image."""

from __future__ import annotations

from typing import Any

import mxnet as mx


def spatial_dropout(data: Any, p: float, num_filters: int = 0, name: str | None = None) -> Any:
    """`num_filters`, where it is not 0, must be the number of channels."""
    return mx.sym.Custom(data=data, op_type="spatial_dropout", p=p, num_filters=num_filters, name=name)


class Operator(mx.operator.CustomOp):
    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p
        self.mask: Any = 1

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        x = in_data[0]
        self.mask = 1
        if is_train:
            shape = (*x.shape[:2], *[1] * (x.ndim - 2))
            kept = mx.nd.random.uniform(shape=shape, ctx=x.context) >= self.p
            self.mask = kept.astype(x.dtype) * (1 / (1 - self.p) if self.p < 1 else 0)
        self.assign(out_data[0], req[0], x * self.mask if is_train else x)

    def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
        self.assign(in_grad[0], req[0], out_grad[0] * self.mask)


@mx.operator.register("spatial_dropout")
class Properties(mx.operator.CustomOpProp):
    def __init__(self, p: str = "0.5", num_filters: str = "0") -> None:
        super().__init__(need_top_grad=True)
        self.p, self.num_filters = float(p), int(num_filters)
        if not 0 <= self.p <= 1:
            raise ValueError(f"p must be from 0 to 1, not {p}")

    def infer_shape(self, in_shape: Any) -> Any:
        shape = in_shape[0]
        if shape and (len(shape) < 2 or self.num_filters not in (0, shape[1])):
            raise ValueError(f"the input has the shape {shape}, not (batch, {self.num_filters or 'channels'}, ...)")
        return [shape], [shape], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Operator:
        return Operator(self.p)
