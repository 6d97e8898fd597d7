"""Putting values on an MXNet device, and binding a symbol to them."""

from __future__ import annotations

import ctypes
from pathlib import Path
from typing import Any, Collection, Sequence

import mxnet as mx
import numpy as np

from .workload import Arrays, Unsupported, Values


def context(device: str, card: int = 0) -> mx.Context:
    """Give a context. A process sees only the cards that its benchmark asks for, numbered from 0."""
    return mx.gpu(card) if device == "gpu" else mx.cpu(card)


def upload(values: Values, device: str, card: int = 0) -> dict[str, Any]:
    return {name: mx.nd.array(value, context(device, card), value.dtype) for name, value in values.items()}


def built_with(feature: str) -> bool:
    """Releases before 1.5 do not tell."""
    features = mx.runtime.Features() if hasattr(mx, "runtime") else {}
    return feature in features and bool(features[feature].enabled)


def operator_names() -> list[str]:
    """List all that MXNet's registry has, with the private names and the aliases."""
    count, names = ctypes.c_uint(), ctypes.POINTER(ctypes.c_char_p)()
    mx.base.check_call(mx.base._LIB.MXListAllOpNames(ctypes.byref(count), ctypes.byref(names)))
    return [names[index].decode() for index in range(count.value)]


def cpu_has_avx512() -> bool:
    return "avx512" in Path("/proc/cpuinfo").read_text()


def need_matrix_products(device: str, dtype: str) -> None:
    if device == "cpu" and dtype == "float16":
        raise Unsupported("MXNet has no float16 matrix product on the CPU")


class Bound:
    """A symbol bound once. `values` holds its arguments and auxiliary states; `outputs` names its outputs.

    A symbol that ends in no loss takes its output's gradient from values["head"], or from `heads`, one for each output.
    """

    def __init__(
        self,
        symbol: Any,
        device: str,
        values: Values,
        gradients: Collection[str],
        outputs: Sequence[str],
        req: str = "write",
        heads: Sequence[np.ndarray] | None = None,
        card: int = 0,
    ) -> None:
        arrays = upload(values, device, card)
        grads = {name: mx.nd.zeros_like(arrays[name]) for name in gradients}
        bind = getattr(symbol, "bind", None) or symbol._bind  # MXNet 2 renames it
        self.executor = bind(
            context(device, card),
            args={name: arrays[name] for name in symbol.list_arguments()},
            args_grad=grads or None,
            grad_req={name: req if name in grads else "null" for name in symbol.list_arguments()},
            aux_states={name: arrays[name] for name in symbol.list_auxiliary_states()},
        )
        self._outputs = outputs
        self._head = [mx.nd.array(head, context(device, card), head.dtype) for head in heads] if heads else None
        if not heads and "head" not in symbol.list_inputs():
            self._head = arrays.get("head")
        self.gradients = {f"d_{name}": grad for name, grad in grads.items()}

    def forward(self) -> Arrays:
        return dict(zip(self._outputs, self.executor.forward(is_train=False)))

    def forward_backward(self) -> Arrays:
        outputs = self.executor.forward(is_train=True)
        self.executor.backward(self._head)
        return dict(zip(self._outputs, outputs), **self.gradients)
