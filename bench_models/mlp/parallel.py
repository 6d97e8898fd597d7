"""The MLP on several cards in one step, as MXNet's Module runs it. On the CPU, its contexts stand for the cards."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import mxnet as mx
import numpy as np

from ..on_mxnet import Bound, need_matrix_products
from ..workload import Arrays, Unsupported, Values, Workload
from .executor import network
from .problem import Mlp

OF_A_SAMPLE = ("x", "label")


def build(
    device: str, dtype: str = "float32", *, batch: int, hidden: int, layers: int, cards: int, exchanges: bool = True
) -> Workload:
    """Give each card an equal part of the batch. If the step `exchanges`, it ends when every card has the sum of the
    gradients. Otherwise each keeps its own."""
    need_matrix_products(device, dtype)
    if batch % cards:
        raise Unsupported(f"a batch of {batch} does not split evenly over {cards} cards")
    mlp = Mlp(batch, hidden, layers)
    values = mlp.draw(dtype)
    parts = [{**values, **{name: np.split(values[name], cards)[i] for name in OF_A_SAMPLE}} for i in range(cards)]
    executors = [
        Bound(network(mlp), device, part, gradients=mlp.parameters(), outputs=["probabilities"], card=card)
        for card, part in enumerate(parts)
    ]
    gradients = {name: [each.gradients[name] for each in executors] for name in executors[0].gradients}
    store = mx.kv.create("device")
    for name, on_each_card in gradients.items():
        store.init(name, on_each_card[0])

    def forward_backward() -> Arrays:
        arrays = _by_card([each.forward_backward() for each in executors])
        for name in reversed(list(gradients)) if exchanges else ():  # the last layer's are ready first
            store.push(name, gradients[name])
            store.pull(name, out=gradients[name])
        return arrays

    def unpack(found: Values) -> Values:
        """Join the cards' outputs. Each card's gradients are to be the whole batch's, or else to add up to them."""
        joined = {"probabilities": np.concatenate([found[_on("probabilities", card)] for card in range(cards)])}
        for name in (name for name in gradients if _on(name, 0) in found):
            each = {_on(name, card): found[_on(name, card)] for card in range(cards)}
            joined.update(each if exchanges else dict.fromkeys(each, np.sum(list(each.values()), axis=0)))
        return joined

    def reference() -> Values:
        whole = mlp.reference(values)
        return {"probabilities": whole.pop("probabilities"), **_by_card([whole] * cards)}

    workload = mlp.workload(values, lambda: _by_card([each.forward() for each in executors]), forward_backward)
    return replace(workload, unpack=unpack, reference=reference)


def _on(name: str, card: int) -> str:
    return f"{name} on card {card}"


def _by_card(arrays: list[Arrays]) -> dict[str, Any]:
    return {_on(name, card): array for card, its_own in enumerate(arrays) for name, array in its_own.items()}
