"""The one interface between a workload and everything that measures or checks it.

Today's instrument runs the workloads of earlier commits, so a field here is never renamed or given another meaning.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Dict, Mapping

import numpy as np

Arrays = Mapping[str, Any]  # the framework's arrays, by name
Values = Dict[str, np.ndarray]


class Unsupported(Exception):
    """This device or build lacks what the case needs. The case is n/a, with the message as its reason."""


class BadInput(Exception):
    """A user's file or argument is at fault. The message names it, the cause and the remedy."""


@dataclass(frozen=True)
class Workload:
    """One case, built and ready to step.

    A step queues its work and returns every array that it produces; the caller waits for them.
    """

    forward: Callable[[], Arrays]
    # Training mode. Returns the outputs too, and the gradient of `x` as "d_x". None for inference alone.
    forward_backward: Callable[[], Arrays] | None = None
    # The right values of what the steps return, in float64. A key "STEP: name" holds for that step alone,
    # and "STEP again: name" for its second run, where a step changes the weights. None leaves them unchecked.
    reference: Callable[[], Values] | None = None
    # The inputs and weights. Where they are given and differ, two commits' results are not compared.
    inputs: Values | None = None
    # Samples in a step.
    items: int = 0
    # Floating-point operations in a step, counting matrix products and convolutions. 0 where not counted.
    forward_flops: float = 0
    forward_backward_flops: float = 0
    # Bytes read and written in a step, for work that is bound by memory. 0 where not counted.
    forward_bytes: float = 0
    forward_backward_bytes: float = 0
    # Turns what a step returned into the names and layouts of the reference. It is not timed.
    unpack: Callable[[Values], Values] | None = None
    # Set where rounding alone moves the gradients past the tolerance: deep networks and wide ReLU layers.
    gradients_need_float64: bool = False
    # False where equal inputs may give unequal results.
    deterministic: bool = True
    # Set where the workload, and not the case, decides the dtype. It chooses the tolerance.
    dtype: str = ""
    # What a reader of this case's numbers must know.
    note: str = ""
    # Ends whatever `build` started, such as other processes.
    close: Callable[[], None] | None = None
    # For what no reference can judge, such as a random operator's distribution. `verify` gives it a step's name and
    # values, and it returns what is wrong with them, or None.
    check: Callable[[str, Values], str | None] | None = None
