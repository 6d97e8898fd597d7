"""A step's values, and how far they lie from other values."""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any, Dict

import numpy as np

from .session import Session

Values = Dict[str, np.ndarray]


def error(got: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, relative to the largest expected magnitude.

    Elementwise ratios would mean nothing where a sum cancels to near 0. A wrong shape, a NaN or an
    unexpected infinity is an infinite error.
    """
    if got.shape != expected.shape:
        return math.inf
    got, expected = got.astype(np.float64), expected.astype(np.float64)
    finite = np.isfinite(expected)
    if not np.array_equal(got[~finite], expected[~finite]) or not np.isfinite(got[finite]).all():
        return math.inf
    difference = np.abs(got[finite] - expected[finite]).max(initial=0)
    scale = np.abs(expected[finite]).max(initial=0)
    return float(difference / scale if scale else difference)


def _run(session: Session, step: str) -> Values:
    workload = session.workload
    arrays = getattr(workload, step)()
    values = {name: session.framework.to_numpy(array) for name, array in arrays.items()}
    return workload.unpack(values) if workload.unpack else values


def _collect(session: Session) -> Values:
    """Each step twice: state that leaks from one step into the next shows only in the second."""
    steps = ["forward", "forward_backward"] if session.workload.forward_backward else ["forward"]
    return {
        f"{step}{again}: {name}": value
        for step in steps
        for again in ("", " again")
        for name, value in _run(session, step).items()
    }


def against_reference(session: Session) -> dict[str, float]:
    """The error of each array, keyed "step: name". An array that only one side has is an infinite error."""
    got, expected = _collect(session), session.workload.reference()
    errors = {}
    for key, value in got.items():
        name = key.split(": ", 1)[1]
        errors[key] = error(value, np.asarray(expected[name])) if name in expected else math.inf
    for name in expected:
        training = session.workload.forward_backward is not None
        steps = ["forward_backward"] * training + ["forward"] * (not name.startswith("d_"))
        errors.update({f"{step}: {name}": math.inf for step in steps if f"{step}: {name}" not in got})
    return errors


def fingerprint(session: Session) -> str:
    """Equal for two workloads that have the same inputs and weights."""
    digest = hashlib.sha256()
    for name, value in sorted(session.workload.inputs.items()):
        digest.update(f"{name} {value.shape} {value.dtype}".encode())
        digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()


def save(session: Session, path: str) -> None:
    values: dict[str, Any] = _collect(session)
    with Path(path).open("wb") as file:
        np.savez(file, **values)


def against_saved(session: Session, path: str) -> dict[str, float]:
    """As `against_reference`, for what another worker saved. Arrays that it lacks are left out."""
    got = _collect(session)
    with np.load(path) as saved:
        return {key: error(got[key], saved[key]) if key in got else math.inf for key in saved.files}
