"""The MLP: 784 → hidden × layers → 10."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps


class MLP(Steps):
    """On a bound executor."""

    name, version = "mlp", 1
    floor: str | None = "mlp_floor"
    params = ([512, 1024, 2048, 4096], [512, 1024, 2048], [1, 50])
    param_names = ["batch", "hidden", "layers"]
    small = [(256, 256, 1), (512, 512, 1), (64, 128, 50)]
    limits = {"layers": 1000}

    def build(self, batch: int, hidden: int, layers: int, dtype: str = "float32") -> Any:
        return self.workload(self.name).build(self.device, dtype, batch=batch, hidden=hidden, layers=layers)

    def least_values(self, params: Params) -> float:
        batch, hidden, layers = (params[name] for name in self.param_names)
        return batch * (784 + hidden * layers) + 2 * hidden * (784 + hidden * (layers - 1))


class MLPProducts(MLP):
    """Its matrix products alone: the time below which no implementation can go."""

    name, version, floor = "mlp_floor", 1, None


class MLPTorch(MLP):
    """In PyTorch."""

    name, version, framework = "mlp_torch", 1, "torch"
