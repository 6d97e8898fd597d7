"""The worker's side of `mxbench sparse`: it times the phases of bench_models.sparse."""

from __future__ import annotations

import dataclasses
import importlib
import os
from time import perf_counter
from typing import Any

from .session import Session


@dataclasses.dataclass
class Training:
    """Stands in the session's workload."""

    trainer: Any
    cluster: Any

    def close(self) -> None:
        if self.cluster:
            self.cluster.close()


def _module(name: str) -> Any:
    return importlib.import_module(f"bench_models.sparse.{name}")


def serve(session: Session, variables: dict[str, str]) -> None:
    _module("cluster").serve(variables)


def start(session: Session, task: dict[str, Any], workers: int, variables: dict[str, str]) -> dict[str, int]:
    """Prepare the training. With `variables`, join the cluster that they describe; otherwise start one if the store
    needs it."""
    described = _module("trainer").Task(device=session.device, **task)
    os.environ.update(variables)
    cluster = (
        _module("cluster").Cluster(described, workers) if task["kvstore"].startswith("dist") and not variables else None
    )
    trainer = cluster.trainer if cluster else _module("trainer").Trainer(described)
    session.workload = Training(trainer, cluster)
    session.framework.drain()
    return {"rank": trainer.rank, "workers": trainer.workers}


def epoch(session: Session) -> dict[str, float]:
    """Train for an epoch, and give the seconds in each phase."""
    training, seconds = session.workload, dict.fromkeys(("read", "pull", "compute", "update"), 0.0)
    last = perf_counter()

    def ended(phase: str) -> None:
        nonlocal last
        started, last = last, perf_counter()
        seconds[phase] += last - started

    if training.cluster:
        training.cluster.together("epoch", lambda: training.trainer.epoch(ended))
    else:
        training.trainer.epoch(ended)
    return seconds


def evaluate(session: Session, files: dict[str, str], batch: int) -> float:
    trainer = session.workload.trainer
    batches = map(_module("batch").Batch.of, _module("rows").Rows.load(files).batches(batch))
    nll = float(trainer.model.nll(batch.to(trainer.context) for batch in batches).asscalar())
    if trainer.distributed and not session.workload.cluster:
        trainer.store._barrier()  # or a quicker worker's next epoch would change the weights under this one
    return nll


def save(session: Session, prefix: str, epoch: int) -> None:
    session.workload.trainer.save(prefix, epoch)


def leave(session: Session) -> None:
    """Tell another launcher's cluster that this worker is done, which MXNet does when the store is freed."""
    trainer = session.workload.trainer
    trainer.store = trainer.model.store = None
