"""A LibSVM file of two classes. MXNet's own reader crashes on bad files and misreads ordinary ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..core.errors import UserError
from ..core.units import readable
from ..machine.host_memory import allowance
from .libsvm_block import BadLine, Block, parse_block
from .text import read_blocks

MEMORY_SHARE = 4  # the rows may take a quarter of the memory, since batching copies them
DTYPES = {"labels": "float64", "counts": "int64", "indices": "int32", "values": "float32"}


@dataclass(frozen=True)
class Layout:
    """How the training file was read, and so how the test file must be."""

    features: int
    index_base: int
    classes: tuple[float, ...]  # the labels seen, in ascending order

    def is_positive(self, labels: np.ndarray) -> np.ndarray:
        """Tell whether a label is the larger one. Where only one was seen, it is positive if it is above 0."""
        largest = self.classes[-1]
        return labels == largest if len(self.classes) == 2 or largest > 0 else labels != largest


@dataclass(frozen=True)
class Table:
    layout: Layout
    arrays: dict[str, np.ndarray]  # the fields of bench_models.sparse.rows.Rows
    dropped: int = 0  # features past the training file's width

    @property
    def rows(self) -> int:
        return len(self.arrays["labels"])


def read_libsvm(path: Path, like: Layout | None = None, index_base: int | None = None) -> Table:
    """Read a LibSVM file. By default indices count from 0 if a 0 occurs, and otherwise from 1."""
    index_base = like.index_base if like else index_base
    classes = list(like.classes) if like else []
    # These grow in place, where joining a list of blocks would hold everything twice.
    buffers = {name: bytearray() for name in DTYPES}
    allowed = allowance()
    try:
        for first_line, text in read_blocks(path):
            block = parse_block(text, first_line)
            _add_classes(block, classes)
            if index_base == 1 and (zeros := np.flatnonzero(block.indices == 0)).size:
                line = np.repeat(block.lines, block.counts)[zeros[0]]
                raise BadLine(line, "the index 0, where the training file's count from 1. Pass --index-base 0")
            for name, dtype in DTYPES.items():
                buffers[name] += getattr(block, name).astype(dtype).tobytes()
            if sum(map(len, buffers.values())) * MEMORY_SHARE > allowed.bytes:
                whole = f"{allowed.name} ({readable(allowed.bytes, 'bytes')})"
                raise BadLine(first_line, f"the rows so far fill a quarter of {whole}, which is the limit")
    except BadLine as fault:
        raise UserError(f"{path}, {fault}") from fault
    if not buffers["labels"]:
        raise UserError(f"{path}, line 1: the file is empty; it has no rows.")

    labels, counts, indices, values = (np.frombuffer(buffers[name], dtype) for name, dtype in DTYPES.items())
    if index_base is None:
        index_base = int(indices.min(initial=1) > 0)
    indices -= index_base
    layout = like or Layout(int(indices.max(initial=0)) + 1, index_base, tuple(sorted(classes)))
    indptr, outside = np.concatenate([[0], np.cumsum(counts)]), np.flatnonzero(indices >= layout.features)
    if outside.size:
        indptr -= np.searchsorted(outside, indptr)
        indices, values = np.delete(indices, outside), np.delete(values, outside)
    positive = layout.is_positive(labels).astype(np.float32)
    return Table(layout, {"indptr": indptr, "indices": indices, "values": values, "labels": positive}, outside.size)


def _add_classes(block: Block, classes: list[float]) -> None:
    for row in sorted(np.unique(block.labels, return_index=True)[1]):
        label = float(block.labels[row])
        if label not in classes:
            if len(classes) == 2:
                raise BadLine(block.lines[row], f"{label:g} is a third class, after {classes[0]:g} and {classes[1]:g}")
            classes.append(label)
