"""A workload of nothing but matrix products: the time below which no implementation can go.

Each product runs through FullyConnected, which is never slower than `dot`, on operands that are already
laid out as it wants them, into a buffer that already exists.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from mxnet import nd

from .on_mxnet import context, need_matrix_products, upload
from .seeded import draw
from .workload import Arrays, Values, Workload


class Product(NamedTuple):
    """(rows, inner) × (inner, columns), `times` in a row. The backward pass's are named "d_…"."""

    name: str
    rows: int
    inner: int
    columns: int
    times: int = 1

    @property
    def flops(self) -> float:
        return 2.0 * self.rows * self.inner * self.columns * self.times


def build_floor(device: str, dtype: str, products: Sequence[Product], items: int) -> Workload:
    need_matrix_products(device, dtype)
    products = [product for product in products if product.times]
    forward = [product for product in products if not product.name.startswith("d_")]
    values = {}
    for p in products:
        values[f"{p.name} left"] = draw(f"{p.name} left", (p.rows, p.inner), dtype)
        values[f"{p.name} right"] = draw(f"{p.name} right", (p.columns, p.inner), dtype, p.inner**-0.5)
    v = upload(values, device)
    results = {p.name: nd.zeros((p.rows, p.columns), context(device), dtype) for p in products}

    def run(chosen: Sequence[Product]) -> Arrays:
        for p in chosen:
            left, right, out = v[f"{p.name} left"], v[f"{p.name} right"], results[p.name]
            for _ in range(p.times):
                nd.FullyConnected(left, right, num_hidden=p.columns, no_bias=True, out=out)
        return {p.name: results[p.name] for p in chosen}

    def reference() -> Values:
        return {n: values[f"{n} left"].astype(float) @ values[f"{n} right"].astype(float).T for n in results}

    return Workload(
        lambda: run(forward),
        lambda: run(products),
        reference,
        values,
        items,
        forward_flops=sum(product.flops for product in forward),
        forward_backward_flops=sum(product.flops for product in products),
    )
