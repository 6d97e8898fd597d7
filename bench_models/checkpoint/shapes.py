"""The shapes that a model needs, and whether they can fit, before anything is allocated."""

from __future__ import annotations

import math
import os
import warnings
from pathlib import Path
from typing import Any

import mxnet as mx

from ..graphs import Shapes
from ..workload import BadInput, Values
from .inputs import listed
from .params_file import MOST_ELEMENTS


def infer_shapes(network: Any, inputs: Shapes, stored: Values, path: Path) -> dict[str, tuple[int, ...]]:
    """Of every variable. They come from the inputs where they can, so that a misshapen weight can be named."""
    _check_elements(inputs, path)
    names, known = network.list_arguments() + network.list_auxiliary_states(), dict(inputs)
    while True:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            arguments, _, states = network.infer_shape_partial(**known)
        shapes = dict(zip(names, arguments + states))
        unknown = [name for name, shape in shapes.items() if not shape or min(shape) <= 0]
        if not unknown:
            return shapes
        # The first unknown weight may be all that holds up the layers behind it.
        supplied = next((name for name in unknown if name in stored and name not in known), None)
        if supplied is None:
            raise BadInput(f"{path}: the shape of {listed(unknown)} cannot be inferred. Pass --shape for it.")
        known[supplied] = stored[supplied].shape


def check_memory(network: Any, variables: Shapes, device: str, path: Path) -> None:
    """By a lower bound: the variables, which the host holds too, and the largest layer's input and output."""
    internals = network.get_internals()
    arguments = {name: variables[name] for name in network.list_arguments()}
    layers = dict(zip(internals.list_outputs(), internals.infer_shape_partial(**arguments)[1]))
    _check_elements({name: shape or () for name, shape in layers.items()}, path)
    sizes = sorted(math.prod(shape or ()) for name, shape in layers.items() if name not in variables)
    needed = 4 * ((1 if device == "gpu" else 2) * sum(map(math.prod, variables.values())) + sum(sizes[-2:]))
    available = mx.context.gpu_memory_info(0)[1] if device == "gpu" else _host_memory()
    if needed > available:
        raise BadInput(
            f"{path}: at this shape it needs at least {needed / 2**30:,.1f} GiB of memory, and the "
            f"{device.upper()} has {available / 2**30:,.1f}. Use a smaller batch or shape."
        )


def _check_elements(shapes: Shapes, path: Path) -> None:
    for name, shape in shapes.items():
        if math.prod(shape) > MOST_ELEMENTS:
            raise BadInput(
                f"{path}: {name} of the shape {tuple(shape)} is too large for memory: MXNet holds at most 2³¹ "
                "elements in an array. Use a smaller batch or shape."
            )


def _host_memory() -> int:
    total, limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), Path("/sys/fs/cgroup/memory.max")
    text = limit.read_text().strip() if limit.exists() else ""
    return min(total, int(text)) if text.isdigit() else total
