"""The MLP: 784 → hidden × layers → 10."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps


class MLP(Steps):
    """The MLP on a bound executor."""

    name, version, comes_first = "mlp", 1, True
    param_names = ["batch", "hidden", "layers"]
    params = ([512, 1024, 2048, 4096], [512, 1024, 2048], [1, 50])  # on a card, or with --size full
    small = [(256, 256, 1), (512, 512, 1), (64, 128, 50)]  # on any device

    def build(self, batch: int, hidden: int, layers: int, dtype: str = "float32") -> Any:
        from bench_models.mlp import executor

        return executor.build(self.device, dtype, batch=batch, hidden=hidden, layers=layers)

    floor: str | None = "mlp_floor"  # each time is also shown as a multiple of this benchmark's

    # The rest lets --set refuse a case that cannot fit.
    limits = {"layers": 1000}

    def least_values(self, params: Params) -> float:
        """Count the activations, and the weights with their gradients."""
        batch, hidden, layers = (params[name] for name in self.param_names)
        return batch * (784 + hidden * layers) + 2 * hidden * (784 + hidden * (layers - 1))


class MLPProducts(MLP):
    """The MLP's matrix products alone: the time below which no implementation can go."""

    name, version, floor = "mlp_floor", 1, None

    def build(self, batch: int, hidden: int, layers: int, dtype: str = "float32") -> Any:
        from bench_models.mlp import floor

        return floor.build(self.device, dtype, batch=batch, hidden=hidden, layers=layers)


class MLPTorch(MLP):
    """The MLP in PyTorch."""

    name, version, framework = "mlp_torch", 1, "torch"

    def build(self, batch: int, hidden: int, layers: int, dtype: str = "float32") -> Any:
        from bench_models.mlp import torch

        return torch.build(self.device, dtype, batch=batch, hidden=hidden, layers=layers)


class MLPParallel(Steps):
    """The MLP with its batch split over several cards, whose gradients a key-value store sums in each step."""

    name, version = "mlp_parallel", 1
    param_names = ["batch", "hidden", "layers", "cards"]
    params = ([4096], [2048], [1, 50], [1, 2, 4, 8])
    small = [(512, 512, 1, 1), (512, 512, 1, 2)]
    cards = "cards"  # the parameter that says how many a case gets
    floor: str | None = "mlp_parallel_floor"
    beyond_floor = "exchange"
    limits = {"layers": 1000, "cards": 64}
    verifies_full = False
    exchanges = True

    def build(self, batch: int, hidden: int, layers: int, cards: int, dtype: str = "float32") -> Any:
        from bench_models.mlp import parallel

        sizes = {"batch": batch, "hidden": hidden, "layers": layers, "cards": cards}
        return parallel.build(self.device, dtype, **sizes, exchanges=self.exchanges)


class MLPParallelFloor(MLPParallel):
    """The same step without the exchange of the gradients."""

    name, version, floor, beyond_floor = "mlp_parallel_floor", 1, None, ""
    exchanges = False
