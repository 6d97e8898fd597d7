"""Seeded inputs and weights. All-zero weights would hide wrong gradients, and run faster."""

from __future__ import annotations

import math
import zlib

import numpy as np

from .workload import Values


def draw(name: str, shape: tuple[int, ...], dtype: str, std: float = 1.0) -> np.ndarray:
    """Uniform values with mean 0, which depend on the name alone and not on what else was drawn.

    They are drawn in float32, so that a float64 run has the same inputs as a float32 run.
    """
    values = _generator(name).random(shape, dtype=np.float32)
    values -= 0.5
    values *= std * math.sqrt(12)
    return values.astype(dtype, copy=False)


def draw_classes(name: str, count: int, classes: int, dtype: str) -> np.ndarray:
    return _generator(name).integers(classes, size=count).astype(dtype)


def in_float64(values: Values) -> Values:
    return {name: value.astype(np.float64) for name, value in values.items()}


def _generator(name: str) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(name.encode()))
