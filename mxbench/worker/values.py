"""A step's values, and how far they lie from other values."""

from __future__ import annotations

import hashlib
import math
from pathlib import Path
from typing import Any, Iterator

import numpy as np

from .session import Session

BLOCK = 2**22  # elements compared at once, so that a large gradient needs no large temporaries


def error(got: np.ndarray, expected: np.ndarray) -> float:
    """The largest difference, relative to the largest expected magnitude.

    Elementwise ratios would mean nothing where a sum cancels to near 0. A wrong shape, a NaN or an
    unexpected infinity is an infinite error.
    """
    if got.shape != expected.shape:
        return math.inf
    got, expected, difference, scale = got.ravel(), expected.ravel(), 0.0, 0.0
    for start in range(0, got.size, BLOCK):
        ours, theirs = (array[start : start + BLOCK].astype(np.float64) for array in (got, expected))
        finite = np.isfinite(theirs)
        if not finite.all():
            if not np.array_equal(ours[~finite], theirs[~finite]):
                return math.inf
            ours, theirs = ours[finite], theirs[finite]
        if not np.isfinite(ours).all():
            return math.inf
        difference = max(difference, np.abs(ours - theirs).max(initial=0))
        scale = max(scale, np.abs(theirs).max(initial=0))
    return float(difference / scale if scale else difference)


def _steps(session: Session) -> list[str]:
    return ["forward", "forward_backward"] if session.workload.forward_backward else ["forward"]


def run_step(session: Session, step: str) -> Iterator[tuple[str, np.ndarray]]:
    workload = session.workload
    arrays = getattr(workload, step)()
    values = ((name, session.framework.to_numpy(array)) for name, array in arrays.items())
    return iter(workload.unpack(dict(values)).items()) if workload.unpack else values


def _second_runs(session: Session) -> Iterator[tuple[str, np.ndarray]]:
    for step in _steps(session):
        session.timer(step)(1)
        yield from ((f"{step}: {name}", value) for name, value in run_step(session, step))


def against_reference(session: Session) -> dict[str, float]:
    """The error of each array, keyed "step: name". An array that only one side has is an infinite error."""
    reference, errors = session.workload.reference(), {}
    for step in _steps(session):
        expected = {k: v for k, v in reference.items() if ": " not in k and not (step == "forward" and k[:2] == "d_")}
        for label in (
            step,
            f"{step} again",
        ):  # state that leaks from one step to the next shows in the second
            expected.update({k.split(": ")[1]: v for k, v in reference.items() if k.startswith(f"{label}: ")})
            errors.update({f"{label}: {name}": math.inf for name in expected})
            for name, value in run_step(session, step):
                errors[f"{label}: {name}"] = error(value, expected[name]) if name in expected else math.inf
    return errors


def fingerprint(session: Session) -> str:
    """Equal for two workloads that have the same inputs and weights."""
    digest = hashlib.sha256()
    for name, value in sorted(session.workload.inputs.items()):
        digest.update(f"{name} {value.shape} {value.dtype}".encode())
        digest.update(np.ascontiguousarray(value).data)
    return digest.hexdigest()


def save(session: Session, path: str) -> None:
    values: dict[str, Any] = dict(_second_runs(session))
    with Path(path).open("wb") as file:
        np.savez(file, **values)


def against_saved(session: Session, path: str) -> dict[str, float]:
    """As `against_reference`, for what another worker saved. Arrays that it lacks are left out."""
    with np.load(path) as saved:
        errors = dict.fromkeys(saved.files, math.inf)
        errors.update({key: error(value, saved[key]) for key, value in _second_runs(session) if key in errors})
    return errors
