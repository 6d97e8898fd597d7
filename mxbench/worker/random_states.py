"""Having two processes draw the same random numbers, as for their weights, and telling whether they did."""

from __future__ import annotations

import hashlib
import os
import pickle
import sys
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from .session import Session

SEEDED = "MXBENCH_SEEDED"  # the variable under which a worker seeds the generators before it builds a case
MXNET_DRAWS = 65536  # enough to reach each of its parallel generators


def seed_if_asked() -> None:
    """Seed the global generator of Python, of NumPy, and of each framework that is loaded."""
    if SEEDED not in os.environ:
        return
    import random

    import numpy as np

    random.seed(0)
    np.random.seed(0)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(0)
    if "mxnet" in sys.modules:
        sys.modules["mxnet"].random.seed(0)


def digests(session: Session) -> dict[str, str]:
    """Give a digest of each loaded library's global generator. MXNet's can be read only by drawing from it."""

    def of_mxnet(mxnet: Any) -> object:
        devices = [mxnet.cpu(), *([mxnet.gpu()] if session.device == "gpu" else [])]
        return [mxnet.nd.random.uniform(shape=MXNET_DRAWS, ctx=device).asnumpy().tobytes() for device in devices]

    readers: dict[str, Callable[[Any], object]] = {
        "random": lambda random: random.getstate(),
        "numpy.random": lambda random: random.get_state(),
        "torch": lambda torch: torch.get_rng_state().tolist(),
        "mxnet": of_mxnet,
    }
    states = {name: read(sys.modules[name]) for name, read in readers.items() if name in sys.modules}
    return {name: hashlib.sha256(pickle.dumps(state, protocol=4)).hexdigest() for name, state in states.items()}
