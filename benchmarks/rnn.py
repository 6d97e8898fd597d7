"""The RNN: h = tanh(x·Wx + h·Wh + b) over `steps` inputs, then an affine layer under an L2 loss."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps, grid

HALF = grid(batch=[256], hidden=[1024, 4096], input=[256], steps=[50], layers=[1], dtype=["float16"])
GATED_SMALL = grid(batch=[64], hidden=[128], input=[256], steps=[30], layers=[1], cell=["lstm", "gru"])
GATED = grid(batch=[128], hidden=[1024, 2048], input=[256], steps=[50], layers=[1], cell=["lstm", "gru"])
DEEPBENCH = [
    {"batch": batch, "hidden": hidden, "input": hidden, "steps": 50, "layers": 1, "cell": "relu"}
    for hidden in (1760, 2048, 2560)
    for batch in (16, 32, 64, 128)
]


class _Rnn(Steps):
    """What the RNNs share: the benchmark that they are shown against, and what --set may give them."""

    floor: str | None = "rnn_floor"
    settable = ["dtype"]
    limits = {"steps": 10_000, "layers": 100, "cell": ["tanh", "relu", "lstm", "gru"]}

    def least_values(self, params: Params) -> float:
        """The inputs, one layer's states, and the recurrent weights with their gradients."""
        sequences = params["batch"] * params["steps"] * (params["input"] + params["hidden"])
        return sequences + 2 * params["layers"] * params["hidden"] ** 2


class Unrolled(_Rnn):
    """An unrolled symbol on a bound executor."""

    name, version, comes_first = "rnn_symbol", 1, True
    params: Any = ([64, 128, 256], [512, 1024, 2048, 4096], [256], [50], [1])
    param_names = ["batch", "hidden", "input", "steps", "layers"]
    small: Any = [(64, 128, 256, 30, 1), (64, 128, 256, 30, 2), (100, 512, 256, 30, 1), (256, 512, 256, 30, 1)]

    def build(self, **sizes: Any) -> Any:
        from bench_models.rnn import symbol

        return symbol.build(self.device, **sizes)


class Loop(Unrolled):
    """The plain `ffbp` loop on NDArrays, which measures the cost of many small calls."""

    name, version, comes_first = "rnn_ndarray", 1, True

    def build(self, **sizes: Any) -> Any:
        from bench_models.rnn import ndarray

        return ndarray.build(self.device, **sizes)


class TunedLoop(Unrolled):
    """That loop with all but the recurrence outside it."""

    name, version = "rnn_tuned", 1
    further = HALF

    def build(self, **sizes: Any) -> Any:
        from bench_models.rnn import tuned

        return tuned.build(self.device, **sizes)


class Fused(Unrolled):
    """The one operator `mx.sym.RNN`, which is cuDNN on a GPU."""

    name, version = "rnn_fused", 1
    small = [*Unrolled.small, *GATED_SMALL]
    further = HALF + GATED

    def build(self, cell: str = "tanh", **sizes: Any) -> Any:
        from bench_models.rnn import fused

        return fused.build(self.device, cell=cell, **sizes)


class Products(Fused):
    """The matrix products alone: the time below which no implementation can go."""

    name, version, floor = "rnn_floor", 1, None
    further = HALF + GATED + DEEPBENCH

    def build(self, cell: str = "tanh", **sizes: Any) -> Any:
        from bench_models.rnn import floor

        return floor.build(self.device, cell=cell, **sizes)


class DeepBench(_Rnn):
    """`mx.sym.RNN` with ReLU, at the shapes of Baidu's DeepBench."""

    name, version = "rnn_fused_deepbench", 1
    params = ([16, 32, 64, 128], [1760], [1760], [50], [1], ["relu"])
    param_names = ["batch", "hidden", "input", "steps", "layers", "cell"]
    small: Any = []
    further = DEEPBENCH  # the input is as wide as the state, so the other shapes form no grid
    note = "These times include the input projection, which DeepBench leaves out: do not compare them with its table."

    def build(self, **sizes: Any) -> Any:
        from bench_models.rnn import fused

        return fused.build(self.device, **sizes)


class TorchLoop(Unrolled):
    """A loop in PyTorch, with one projection for all steps."""

    name, version, framework = "rnn_torch_loop", 1, "torch"
    further = HALF
    fused = False

    def build(self, **sizes: Any) -> Any:
        from bench_models.rnn import torch

        return torch.build(self.device, fused=self.fused, **sizes)


class TorchFused(TorchLoop):
    """`torch.nn.RNN`, which is cuDNN on a GPU."""

    name, version = "rnn_torch_fused", 1
    fused = True
