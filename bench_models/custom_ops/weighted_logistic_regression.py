"""LogisticRegressionOutput with a gradient scale for each class."""

from __future__ import annotations

from typing import Any

import mxnet as mx


def weighted_logistic_regression(
    data: Any, label: Any, pos_grad_scale: float = 1, neg_grad_scale: float = 1, name: str | None = None
) -> Any:
    scales = {"pos_grad_scale": pos_grad_scale, "neg_grad_scale": neg_grad_scale}
    return mx.sym.Custom(data=data, label=label, op_type="weighted_logistic_regression", name=name, **scales)


class Operator(mx.operator.CustomOp):
    def __init__(self, pos: float, neg: float) -> None:
        super().__init__()
        self.pos, self.neg = pos, neg

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        self.assign(out_data[0], req[0], mx.nd.sigmoid(in_data[0]))

    def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
        out = out_data[0]
        y, columns = in_data[1].reshape(out.shape), out.size // out.shape[0]
        self.assign(in_grad[0], req[0], ((out - 1) * y * self.pos + out * (1 - y) * self.neg) / columns)
        self.assign(in_grad[1], req[1], 0)


@mx.operator.register("weighted_logistic_regression")
class Properties(mx.operator.CustomOpProp):
    def __init__(self, pos_grad_scale: str = "1", neg_grad_scale: str = "1") -> None:
        super().__init__(need_top_grad=False)
        self.pos, self.neg = float(pos_grad_scale), float(neg_grad_scale)

    def list_arguments(self) -> list[str]:
        return ["data", "label"]

    def infer_shape(self, in_shape: Any) -> Any:
        data, label = in_shape
        flat = len(data) == 2 and data[1] == 1 and list(label) == data[:1]  # as LogisticRegressionOutput allows
        return [data, label if flat else data], [data], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Operator:
        return Operator(self.pos, self.neg)
