"""The MLP on a bound executor."""

from __future__ import annotations

import mxnet as mx

from ..on_mxnet import Bound, need_matrix_products
from ..workload import Workload
from .problem import Mlp


def network(mlp: Mlp) -> mx.sym.Symbol:
    net = mx.sym.var("x")
    for layer, (width, _) in enumerate(mlp.shapes()):
        net = mx.sym.FullyConnected(net, mx.sym.var(f"w{layer}"), mx.sym.var(f"b{layer}"), num_hidden=width)
        if layer < mlp.layers:
            net = mx.sym.Activation(net, act_type="relu")
    return mx.sym.SoftmaxOutput(net, mx.sym.var("label"))


def build(device: str, dtype: str = "float32", *, batch: int, hidden: int, layers: int = 1) -> Workload:
    need_matrix_products(device, dtype)
    mlp = Mlp(batch, hidden, layers)
    values = mlp.draw(dtype)
    bound = Bound(network(mlp), device, values, gradients=mlp.parameters(), outputs=["probabilities"])
    return mlp.workload(values, bound.forward, bound.forward_backward)
