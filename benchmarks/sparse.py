"""Sparse linear classification, at the size of the Avazu click logs."""

from __future__ import annotations

from typing import Any

from mxbench.suite import Params, Steps

AVAZU = [8192], [1_000_001]


class _Sparse(Steps):
    limits: Any = {"optimizer": ["sgd", "adam", "adagrad"], "kvstore": ["none", "local"], "outputs": 64}

    def least_values(self, params: Params) -> float:
        """The weight, and the rows' indices and values."""
        rows = params["batch"] * params.get("batches", 1) * params.get("outputs", 1) * params.get("workers", 1)
        return 2 * params["features"] + 30 * rows


class Train(_Sparse):
    """`forward` scores a batch; `forward_backward` pulls its rows, computes and updates."""

    name, version = "sparse_train", 1
    params: Any = (*AVAZU, ["sgd", "adam", "adagrad"], ["none", "local"])
    param_names = ["batch", "features", "optimizer", "kvstore"]

    def build(self, **case: Any) -> Any:
        from bench_models.sparse import train

        return train.build(self.device, **case)


class Evaluate(_Sparse):
    """Pulls every row, then takes the loss over several batches."""

    name, version, trains = "sparse_evaluate", 1, False
    params = (*AVAZU, [8], ["none", "local"])
    param_names = ["batch", "features", "batches", "kvstore"]

    def build(self, **case: Any) -> Any:
        from bench_models.sparse import evaluate

        return evaluate.build(self.device, **case)


class Pull(_Sparse):
    """`row_sparse_pull` with repeated ids."""

    name, version, trains = "sparse_pull", 1, False
    params = (*AVAZU, [1, 4])
    param_names = ["batch", "features", "outputs"]

    def build(self, **case: Any) -> Any:
        from bench_models.sparse import pull

        return pull.build(self.device, **case)


class Distributed(Train):
    """Training with a parameter server on this machine."""

    name, version, uses_gpu = "sparse_dist", 2, False
    only_by_name = True
    params = (*AVAZU, ["sgd"], ["dist_sync", "dist_async"], [2])
    param_names = ["batch", "features", "optimizer", "kvstore", "workers"]
    limits = {**Train.limits, "kvstore": ["dist_sync", "dist_async"], "workers": 16}

    def build(self, **case: Any) -> Any:
        # A commit without this module would open a port to every user, and so is n/a.
        from bench_models.sparse import sockets  # noqa: F401

        return super().build(**case)
