"""A batch, with its columns renumbered to the features that it touches.

MXNet refuses a CSR array of over 2³¹ cells, stored or not, and 8192 × 1,000,001 is more. The renumbered batch
is only as wide as the rows of the weight that a step pulls. If it is still too large it is cut into pieces,
whose gradients add up to one update.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from mxnet import nd

from .reference import POSITIVE_WEIGHT
from .rows import Rows

MOST_CELLS = 2**31 - 1


@dataclass(frozen=True)
class Piece:
    x: Any  # CSR (rows, touched features), or None where no feature is set
    one_hot: Any  # (rows, 2)
    weight: Any  # (rows, 1)


@dataclass(frozen=True)
class DeviceBatch:
    ids: Any  # the touched features, on the host, where a store wants them; None if there are none
    device_ids: Any
    pieces: list[Piece]


@dataclass(frozen=True)
class Batch:
    ids: np.ndarray
    rows: Rows

    @staticmethod
    def of(rows: Rows) -> Batch:
        ids, renumbered = np.unique(rows.indices, return_inverse=True)
        return Batch(ids, replace(rows, indices=renumbered.astype(np.int32)))

    def to(self, context: Any) -> DeviceBatch:
        width = len(self.ids)
        ids = nd.array(self.ids, dtype=np.int64) if width else None
        pieces = [_piece(rows, width, context) for rows in self.rows.batches(MOST_CELLS // max(width, 2))]
        return DeviceBatch(ids, ids.as_in_context(context) if ids is not None else None, pieces)


def _piece(rows: Rows, width: int, context: Any) -> Piece:
    parts, labels = (rows.values, rows.indices, rows.indptr), rows.labels[:, None]
    return Piece(
        nd.sparse.csr_matrix(parts, shape=(len(rows), width), ctx=context) if len(rows.values) else None,
        nd.array(np.hstack([1 - labels, labels]), context),
        nd.array(1 + labels * (POSITIVE_WEIGHT - 1), context),
    )
