"""log Σ exp along an axis, without overflow.

A row of −inf gives −inf and no gradient. A row with +inf gives +inf, and its +inf entries share the gradient.
"""

from __future__ import annotations

from typing import Any, Sequence

import mxnet as mx

from .arguments import flag, integers


def log_sum_exp(data: Any, axis: int | Sequence[int] | None, keepdims: bool = False, name: str | None = None) -> Any:
    return mx.sym.Custom(data=data, op_type="log_sum_exp", axis=str(axis), keepdims=keepdims, name=name)


class Operator(mx.operator.CustomOp):
    def __init__(self, axes: tuple[int, ...]) -> None:
        super().__init__()
        self.axes = axes

    def _shifted(self, x: Any) -> tuple[Any, Any, Any]:
        """The largest entry, exp(x − largest) with inf − inf taken as 0, and its sum."""
        top = mx.nd.max(x, axis=self.axes, keepdims=True)
        exp = mx.nd.exp(mx.nd.where(x == top, mx.nd.zeros_like(x), x - top))
        return top, exp, mx.nd.sum(exp, axis=self.axes, keepdims=True)

    def forward(self, is_train: bool, req: Any, in_data: Any, out_data: Any, aux: Any) -> None:
        top, _, total = self._shifted(in_data[0])
        self.assign(out_data[0], req[0], (top + mx.nd.log(total)).reshape(out_data[0].shape))

    def backward(self, req: Any, out_grad: Any, in_data: Any, out_data: Any, in_grad: Any, aux: Any) -> None:
        top, exp, total = self._shifted(in_data[0])
        self.assign(in_grad[0], req[0], exp * (out_grad[0].reshape(top.shape) * (top != float("-inf")) / total))


@mx.operator.register("log_sum_exp")
class Properties(mx.operator.CustomOpProp):
    def __init__(self, axis: str = "None", keepdims: str = "False") -> None:
        super().__init__(need_top_grad=True)
        self.given, self.keepdims = () if axis == "None" else integers(axis), flag(keepdims)

    def _axes(self, rank: int) -> tuple[int, ...]:
        if not all(-rank <= axis < rank for axis in self.given):
            raise ValueError(f"the axis {self.given} does not exist in {rank} dimensions")
        return tuple(sorted({axis % rank for axis in self.given or range(rank)}))

    def infer_shape(self, in_shape: Any) -> Any:
        shape = in_shape[0]
        if not shape:  # not known yet
            return [shape], [shape], []
        axes = self._axes(len(shape))
        reduced = [1 if axis in axes else size for axis, size in enumerate(shape) if self.keepdims or axis not in axes]
        return [shape], [reduced or [1]], []

    def create_operator(self, ctx: Any, in_shapes: Any, in_dtypes: Any) -> Operator:
        return Operator(self._axes(len(in_shapes[0])))
