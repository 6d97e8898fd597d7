"""One worker's part in a training run. Every worker builds one from the same description."""

from __future__ import annotations

import contextlib
import itertools
import os
import uuid
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable, Iterator, Mapping

import mxnet as mx
import numpy as np

from ..on_mxnet import context
from ..seeded import draw
from ..workload import BadInput
from .batch import Batch
from .model import Model
from .rows import Rows, click_log

AGREEMENT = 2  # a key in the store


@dataclass(frozen=True)
class Task:
    """Plain data, so that it can be sent to other workers."""

    device: str
    features: int
    batch: int
    optimizer: str
    kvstore: str
    epochs: int = 0
    files: Mapping[str, str] | None = None  # the user's rows, trained from zero weights
    seeded_rows: int = 0  # otherwise this many rows of a click log, from seeded weights

    def rows(self) -> Rows:
        return Rows.load(self.files) if self.files else click_log(self.seeded_rows, self.features)

    def initial_weight(self) -> np.ndarray:
        shape = self.features, 2
        return np.zeros(shape, np.float32) if self.files else draw("weight", shape, "float32", 0.01)


class Trainer:
    def __init__(self, task: Task) -> None:
        rows, self.context = task.rows(), context(task.device)
        self.store: Any = None if task.kvstore == "none" else mx.kv.create(task.kvstore)
        self.distributed = task.kvstore.startswith("dist")
        self.rank: int = getattr(self.store, "rank", 0)
        self.workers: int = getattr(self.store, "num_workers", 1)
        self.batches = [Batch.of(part) for part in rows.batches(task.batch, self.rank, self.workers)]
        if self.distributed:
            self._agree(task, rows)
        rows_a_step = min(task.batch * self.workers, len(rows))
        self.model = Model(task.initial_weight(), task.optimizer, rows_a_step, self.context, self.store)
        if task.seeded_rows:  # a benchmark's step leaves out the copy to the device
            self.rows = rows
            self.ready = [batch.to(self.context) for batch in self.batches]
            self._upcoming = itertools.cycle(self.ready)

    def step(self) -> None:
        for _ in self.model.train(next(self._upcoming)):
            pass
        mx.nd.waitall()  # a store's update has no array of ours to wait on

    def epoch(self, ended: Callable[[str], None] = lambda phase: None) -> None:
        """Calls `ended` with each phase's name once its work is done."""
        for batch in self.batches:
            on_device = batch.to(self.context)
            for phase in itertools.chain(["read"], self.model.train(on_device)):
                mx.nd.waitall()
                ended(phase)
        if self.distributed:
            self.store._barrier()  # so that the evaluation sees every worker's updates
            ended("update")

    def save(self, prefix: str, epoch: int) -> None:
        """As mx.model.save_checkpoint would, but each file appears whole or not at all."""
        weight, bias = (array.as_in_context(mx.cpu()) for array in self.model.pull_all())
        mx.nd.waitall()  # mx.nd.save writes a sparse array's size before it waits for the array
        with _atomically(Path(f"{prefix}-symbol.json")) as path:
            path.write_text(self.model.symbol().tojson())
        with _atomically(Path(f"{prefix}-{epoch:04}.params")) as path:
            mx.nd.save(str(path), {"arg:weight": weight, "arg:bias": bias})
            mx.nd.load(str(path))  # MXNet does not notice when the last block meets a full disk

    def _agree(self, task: Task, rows: Rows) -> None:
        """Workers with different numbers of steps would wait for each other for ever."""
        settings = f"{task.batch} {task.optimizer} {task.kvstore} {task.epochs}".encode()
        sums = [zlib.crc32(content) for content in (settings, *vars(rows).values())]
        ours = mx.nd.array([part for checksum in sums for part in divmod(checksum, 2**16)])  # exact in float32
        first = mx.nd.zeros_like(ours)
        self.store.init(AGREEMENT, ours)
        self.store.pull(AGREEMENT, out=first)
        if not np.array_equal(first.asnumpy(), ours.asnumpy()):
            raise BadInput("This worker's file or settings differ from worker 0's. Give every worker the same.")


@contextlib.contextmanager
def _atomically(path: Path) -> Iterator[Path]:
    partial = path.with_name(f"{path.name}.{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    except (OSError, mx.MXNetError) as error:
        partial.unlink(missing_ok=True)
        raise BadInput(f"Could not write {path}. Check the free disk space; earlier epochs are intact.") from error
